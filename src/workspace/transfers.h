// Calls on an agent that end in one result, among them those that carry archives. The disk and
// the digests are left to workers, and memory stays within a few windows. None calls back before it
// returns.
#pragma once

#include "channel/channel.h"
#include "workspace/context.h"

namespace sandlot {

std::unique_ptr<Stream> OpenOn(Channel& channel, const Json& call);

std::unique_ptr<Operation> AwaitResult(std::unique_ptr<Stream> stream, Done<Json> done);

// See guest/agent/incoming.h. `path` is from the volume's top.
Json UnpackCall(std::string_view mode, std::string_view path = "");
Json PackCall();

using OnProgress = std::function<void(std::uint64_t bytes)>;

// Feeds an `unpack` call, and withholds its end unless the digest is right.
std::unique_ptr<Operation> SendArchive(const WorkspaceContext& context,
                                       const StoredArchive& archive, std::unique_ptr<Stream> stream,
                                       OnProgress on_progress, Done<Json> done);

struct ReceivedArchive {
  StoredArchive archive;
  std::shared_ptr<Blobs::Draft> draft;  // Whole, and for the caller to commit.
};

// Takes the data of a `pack` call.
Result<std::unique_ptr<Operation>> ReceiveArchive(const WorkspaceContext& context,
                                                  const std::string& name, std::uint64_t most_bytes,
                                                  std::unique_ptr<Stream> stream,
                                                  OnProgress on_progress,
                                                  Done<ReceivedArchive> done);

// Reads it back from the store. It blocks.
Result<> VerifyStoredArchive(const Blobs& archives, const StoredArchive& archive);

}  // namespace sandlot
