import pytest

from events.store.pending import Lane
from tests.harness import Deployment
from tests.pipeline.conftest import InProcess
from workers.lanes import finish
from workers.learning import Learner
from workers.steps import Steps


class Stepping(InProcess):
    """A worker in the test's own process, which takes a step only when told to. It has no model, for speed."""

    def __init__(self, deployment):
        super().__init__(deployment)
        self.restart()

    def restart(self):
        self.learner = Learner(self.log)

    def learn(self, workspace, *sources):
        """One step of the learn lane. Returns whether it ended every source's task."""
        result = self.run(Steps(self.log, self.learner).learn(workspace, sources))
        assert not result.errors
        self.run(finish(self.log, workspace, Lane.LEARN, result, {}))
        return len(result.done) == len(sources)


@pytest.fixture(scope="session")
def stepped(servers, tmp_path_factory):
    """An API process, and `worker`."""
    deployment = Deployment(servers, tmp_path_factory.mktemp("stepped"))
    deployment.start_api()
    deployment.sql("UPDATE read_models SET model = NULL")
    deployment.worker = Stepping(deployment)
    yield deployment
    deployment.worker.close()
    deployment.close()
