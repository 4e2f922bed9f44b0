"""A client for Sandlot. Start with `Sandlot`, or with `AsyncSandlot` under asyncio."""

from ._async_client import AsyncSandlot
from ._client import Files, Flows, Runs, Sandlot, Workspace, WorkspaceFiles, Workspaces
from ._errors import (
    ApiError, BusyError, CodeFailedError, ConflictError, ConnectionFailedError, ForbiddenError,
    InvalidRequestError, NotFoundError, SandlotError, TooLargeError, UnauthorizedError,
    UnavailableError)
from ._files import AsyncFiles
from ._flows import AsyncFlows
from ._jobs import Field, FieldType, Language, Node
from ._records import (
    Cell, CellResult, Command, Entry, Failure, File, FlowProgress, FlowResult, Match, Output,
    Preview, Run, WorkspaceInfo)
from ._runs import AsyncRuns
from ._workspace_files import AsyncWorkspaceFiles
from ._workspaces import AsyncWorkspace, AsyncWorkspaces, Limits, Settings

__all__ = [
    "ApiError", "AsyncFiles", "AsyncFlows", "AsyncRuns", "AsyncSandlot", "AsyncWorkspace",
    "AsyncWorkspaceFiles", "AsyncWorkspaces", "BusyError", "Cell", "CellResult", "CodeFailedError",
    "Command", "ConflictError", "ConnectionFailedError", "Entry", "Failure", "Field", "FieldType",
    "File", "Files", "FlowProgress", "FlowResult", "Flows", "ForbiddenError",
    "InvalidRequestError", "Language", "Limits", "Match", "Node", "NotFoundError", "Output",
    "Preview", "Run", "Runs", "Sandlot", "SandlotError", "Settings", "TooLargeError",
    "UnauthorizedError", "UnavailableError", "Workspace", "WorkspaceFiles", "WorkspaceInfo",
    "Workspaces",
]
