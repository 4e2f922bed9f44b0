// Objects in S3, beneath a prefix. Any thread may call; calls block, and try again a few times
// before they fail with kUnavailable. The server checks each upload against its digests.
#pragma once

#include <memory>
#include <vector>

#include "base/wall_time.h"
#include "http/client_pool.h"

namespace sandlot {

// The setting `blobs`, and those in the section `s3`. Credentials come from AWS's usual variables.
struct BucketOptions {
  std::string url;
  std::string endpoint;
  std::string region;
  bool virtual_hosts = false;
};

class Bucket {
 public:
  struct Entry {
    std::string name;  // Within the folder that was listed.
    WallTime modified_at;
  };

  // Checks that it can be listed.
  static Result<std::shared_ptr<Bucket>> Open(const BucketOptions& options);

  const std::string& place() const { return place_; }  // Its name and the prefix.

  Result<> Put(const std::string& key, std::string content);
  Result<> Upload(const std::string& key, int file, std::uint64_t size);

  // These two fail with kNotFound. The second writes at the file's end, and checks the digest.
  Result<std::string> Get(const std::string& key);
  Result<> Download(const std::string& key, int file);

  Result<> Remove(const std::string& key);
  Result<> AbortUploads(const std::string& key);
  Result<std::vector<Entry>> List(const std::string& folder);  // It ends with "/".

 private:
  struct Call;

  Result<ClientReply> Send(Call call);
  Result<ClientReply> SendOnce(Call& call);
  Result<> UploadParts(const std::string& key, const std::string& upload, int file,
                       std::uint64_t size);

  std::string name_;  // For messages.
  std::string place_;
  std::string url_;
  std::string prefix_;
  std::string session_token_;
  std::unique_ptr<HttpClientPool> clients_;
};

}  // namespace sandlot
