"""A refusal in the API's own words, and what the model should do next."""

import math

import memfold_client as client
from api.mcp.tool import LINE, Tool, clip

BY_CODE: dict[str, str] = {
    "section_not_found": "Call read_memory_file with outline=true to see the sections.",
    "too_large": "Shorten the text, or put it in another file.",
    "invalid_pattern": "Correct the pattern, or leave out regex to match it literally.",
}
BY_CLASS: dict[type[client.MemfoldError], str] = {
    client.InvalidNameError: "Call again with a name such as notes.md, or a path such as /team/my notes.md.",
    client.InvalidRequestError: "Correct that and call again.",
    client.VersionConflictError: "Nothing was written. Read the text again and redo your change on that version.",
    client.MergeConflictError: "Read the file again and redo your change on that version.",
    client.AuthenticationError: "Calling again will not help. Tell the user that the memory server needs a valid key.",
    client.ForbiddenError: "Calling again will not help. Tell the user that the key does not allow this.",
    client.TlsError: "Calling again will not help. Tell the user this.",
    client.UnreachableError: "Tell the user to start the memory server, then call again.",
    client.MemfoldError: "Try once more; before repeating a write, check whether it was made. Then tell the user.",
}


def advise(error: client.MemfoldError, if_missing: str = Tool.if_missing) -> str:
    by_code = BY_CODE.get((error.code or "").removeprefix("memory_file_").removeprefix("document_"))
    if candidates := error.details.get("candidates"):
        step = clip(f"Call again with one of these as section: {', '.join(one['slug'] for one in candidates)}", LINE)
    elif error.details.get("missing") == "partition":
        step = "Ask the user to add a partition to this connection's settings."
    elif error.retry_after:
        step = f"Wait {math.ceil(error.retry_after)} s before calling again, or go on without memory."
    elif not by_code and isinstance(error, client.NotFoundError | client.HistoryPrunedError):
        step = if_missing
    else:
        step = by_code or next(BY_CLASS[kind] for kind in type(error).__mro__ if kind in BY_CLASS)
    return f"{clip(error.message, 2 * LINE).rstrip('.')}. {step}"
