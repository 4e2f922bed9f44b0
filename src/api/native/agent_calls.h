// What the routes that reach a workspace's agent share. Their first capture is the workspace's id.
#pragma once

#include "api/native/door.h"
#include "api/preview/file_relay.h"
#include "workspace/calls.h"

namespace sandlot {

// An empty body is null.
Result<Json> TakeJsonBody(HttpRequest& request);

// The call's members come from `body`, from the query and from `more`.
Result<std::unique_ptr<Stream>> OpenCall(const Door& door, const HttpRequest& request,
                                         std::string_view name, const Json& body = {},
                                         const TextMembers& more = {});

// Answers with the call's result.
std::unique_ptr<Operation> RespondWithResult(std::unique_ptr<Stream> stream, Respond respond);

// A route that does only those two. Its second capture, if any, is the member `captured`.
Handler PlainCall(const Door& door, std::string_view name, std::string captured = "");

// Once the call's first note has come, as the event `start`. Later notes are `change` events.
Handled RespondWithEvents(std::unique_ptr<Stream> stream, bool is_endless, Respond respond);

}  // namespace sandlot
