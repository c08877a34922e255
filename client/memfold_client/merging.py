"""Writing a whole file of either kind, merged with what others wrote since it was read."""

from dataclasses import dataclass

from memfold_client._drivers import Mode, Steps, operation
from memfold_client._parsing import parse
from memfold_client._session import Resource, write_key
from memfold_client.tasks import Write


@dataclass(frozen=True, kw_only=True)
class MergedFile(Write[Mode]):
    version: int
    content: str  # make the next change from this
    merged: bool  # others had written, so it differs from the text that was sent
    unchanged: bool


class Merging(Resource[Mode]):
    @operation
    def merge(
        self,
        file_id: str,
        content: str,
        *,
        base_version: int | None = None,
        base_content: str | None = None,
        author: str | None = None,
        idempotency_key: str | None = None,
    ) -> Steps[MergedFile[Mode]]:
        """Write a text that was made from a version, or from `base_content`, and keep what others wrote since.

        If both changed the same lines, nothing is written: `MergeConflictError`. A change that both made counts
        once, so use `edit` for a counter.
        """
        body = {
            "id": file_id,
            "content": content,
            "base_version": base_version,
            "base_content": base_content,
            "author": author,
            "idempotency_key": write_key(idempotency_key),
        }
        return parse(MergedFile, (yield from self._session.v2("files/merge", body)), _session=self._session)
