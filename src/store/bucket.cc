#include "store/bucket.h"

#include <fmt/core.h>

#include <pugixml.hpp>
#include <thread>

#include "base/crypto.h"
#include "base/process.h"
#include "base/text.h"

namespace sandlot {
namespace {

constexpr std::uint64_t kPartBytes = 8 << 20;
constexpr std::uint64_t kMostParts = 10'000;
constexpr int kAttempts = 5;
constexpr Milliseconds kFirstBackoff{100};
constexpr Seconds kLastAttemptAfter{15};
constexpr Seconds kBucketSilence{20};
constexpr const char* kDigestHeader = "x-amz-meta-sha256";

std::string FirstOf(std::initializer_list<std::string> texts) {
  for (const std::string& text : texts) {
    if (!text.empty()) return text;
  }
  return "";
}

struct Xml {
  explicit Xml(const std::string& text) { document.load_buffer(text.data(), text.size()); }
  pugi::xml_node top() const { return document.document_element(); }
  std::string operator[](const char* name) const { return top().child_value(name); }

  pugi::xml_document document;
};

Result<std::string> ReadPart(int file, std::uint64_t offset, std::uint64_t size) {
  std::string part(size, '\0');
  if (::pread(file, part.data(), size, static_cast<off_t>(offset)) != std::ssize(part))
    return SystemError("read a draft");
  return part;
}

}  // namespace

// libcurl signs the query as it is written, so that must be sorted and encoded.
struct Bucket::Call {
  std::string method = "GET";
  std::string key;  // Empty for the bucket.
  std::string query;
  HttpHeaders headers;
  std::string body;
  // Makes the sink of a download anew for each attempt.
  std::function<Result<ByteSink>()> begin;
  std::function<Result<>(const ClientReply&)> check;
};

Result<std::shared_ptr<Bucket>> Bucket::Open(const BucketOptions& options) {
  const std::vector<std::string_view> parts = Split(options.url, '/');
  if (parts.size() < 2 || !IsPlainName(parts[1], "-._", 255))
    return Fail("blobs must be s3://BUCKET or s3://BUCKET/PREFIX");
  auto bucket = std::make_shared<Bucket>();
  for (const std::string_view folder : std::span(parts).subspan(2))
    bucket->prefix_ += fmt::format("{}/", folder);
  bucket->place_ = fmt::format("{}/{}", parts[1], bucket->prefix_);
  const std::string region = FirstOf(
      {options.region, Environment("AWS_REGION"), Environment("AWS_DEFAULT_REGION"), "us-east-1"});
  const std::string own = FirstOf(
      {options.endpoint, Environment("AWS_ENDPOINT_URL_S3"), Environment("AWS_ENDPOINT_URL")});
  std::string& url = bucket->url_ = FirstOf({own, fmt::format("s3.{}.amazonaws.com", region)});
  if (!url.contains("://")) url.insert(0, "https://");
  if (url.ends_with('/')) url.pop_back();
  bucket->name_ = fmt::format("S3 at {}", url);
  // A dot would not match the server's certificate.
  if (options.virtual_hosts || (own.empty() && !parts[1].contains('.'))) {
    url.insert(url.find("://") + 3, fmt::format("{}.", parts[1]));
  } else {
    url += fmt::format("/{}", parts[1]);
  }
  const std::string authorities = Environment("AWS_CA_BUNDLE");
  const ClientTransport transport{
      .authorities = authorities.empty() ? "" : TRY(ReadFile(authorities)),
      .aws_scope = region + ":s3",
      .aws_key_id = Environment("AWS_ACCESS_KEY_ID"),
      .aws_secret = Environment("AWS_SECRET_ACCESS_KEY")};
  bucket->session_token_ = Environment("AWS_SESSION_TOKEN");
  if (transport.aws_key_id.empty() || transport.aws_secret.empty())
    return Fail("blobs needs AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY");
  bucket->clients_ = std::make_unique<HttpClientPool>(transport);
  TRY(bucket->Send({.query = "list-type=2&max-keys=1&prefix=" + PercentEncode(bucket->prefix_)}));
  return bucket;
}

// What is worth another attempt is kBusy.
Result<ClientReply> Bucket::SendOnce(Call& call) {
  ClientRequest request{
      .method = call.method,
      .url = fmt::format("{}/{}{}{}", url_,
                         call.key.empty() ? "" : PercentEncode(prefix_ + call.key, "/"),
                         call.query.empty() ? "" : "?", call.query),
      .headers = call.headers,
      .silence = kBucketSilence};
  if (call.begin) request.on_body = TRY(call.begin());
  request.headers.emplace_back("x-amz-content-sha256", Sha256Hex(call.body));
  if (call.method == "PUT" || call.method == "POST")
    request.headers.emplace_back("Content-Type", "application/octet-stream");
  if (call.method == "PUT") request.headers.emplace_back("Content-MD5", Base64(Md5(call.body)));
  if (!session_token_.empty()) request.headers.emplace_back("x-amz-security-token", session_token_);

  request.body.swap(call.body);  // A loan, since it may be large.
  Result<ClientReply> reply = clients_->Fetch(request);
  request.body.swap(call.body);

  using enum ErrorKind;
  if (Is(reply, kUnavailable)) reply.error().kind = kBusy;
  if (!reply) return reply;
  // The end of a multipart upload may fail with the status 200.
  const Xml answer(reply->status / 100 != 2 || call.method == "POST" ? reply->body : "");
  if (reply->status / 100 == 2 && std::string_view(answer.top().name()) != "Error") {
    if (call.check) TRY(call.check(*reply));
    return reply;
  }
  const std::string code = answer["Code"];
  const bool may_pass = reply->status / 100 != 4 || reply->status == 429 ||
                        code == "RequestTimeout" || code == "BadDigest" ||
                        code == "XAmzContentSHA256Mismatch";
  return Fail(ToUtf8(fmt::format("{} {} {}", reply->status, code, answer["Message"])),
              code == "NoSuchKey" || code == "NoSuchUpload" ? kNotFound
              : may_pass                                    ? kBusy
                                                            : kUnavailable);
}

Result<ClientReply> Bucket::Send(Call call) {
  Seconds lost{};
  for (int attempt = 1;; ++attempt) {
    const auto start = Clock::now();
    Result<ClientReply> reply = SendOnce(call);
    if (!Is(reply, ErrorKind::kBusy) && !Is(reply, ErrorKind::kUnavailable)) return reply;
    if (attempt > 1) lost += Clock::now() - start;
    if (Is(reply, ErrorKind::kUnavailable) || attempt == kAttempts || lost > kLastAttemptAfter)
      return Unavailable(fmt::format("{}: {}", name_, reply.error().message));
    std::this_thread::sleep_for(kFirstBackoff * (1 << (attempt - 1)));
  }
}

Result<> Bucket::Put(const std::string& key, std::string content) {
  HttpHeaders digest{{kDigestHeader, Sha256Hex(content)}};
  TRY(Send(
      {.method = "PUT", .key = key, .headers = std::move(digest), .body = std::move(content)}));
  return {};
}

Result<> Bucket::Upload(const std::string& key, int file, std::uint64_t size) {
  if (size <= kPartBytes) return Put(key, TRY(ReadPart(file, 0, size)));
  Sha256 digest;
  TRY(digest.AddFile(file, "a draft"));
  const ClientReply begun = TRY(Send({.method = "POST",
                                      .key = key,
                                      .query = "uploads=",
                                      .headers = {{kDigestHeader, digest.TakeHex()}}}));
  const std::string upload = "uploadId=" + PercentEncode(Xml(begun.body)["UploadId"]);
  Result<> sent = UploadParts(key, upload, file, size);
  if (Call abort{.method = "DELETE", .key = key, .query = upload}; !sent)
    std::ignore = SendOnce(abort);
  // An attempt whose answer was lost may have ended it, or someone else may have.
  return Is(sent, ErrorKind::kNotFound) ? Unavailable(name_ + ": the upload was ended meanwhile")
                                        : sent;
}

Result<> Bucket::UploadParts(const std::string& key, const std::string& upload, int file,
                             std::uint64_t size) {
  const std::uint64_t part_size = std::max(kPartBytes, (size / kMostParts) + 1);
  std::string parts;
  for (std::uint64_t offset = 0, number = 1; offset < size; offset += part_size, ++number) {
    std::string part = TRY(ReadPart(file, offset, std::min(part_size, size - offset)));
    const ClientReply reply = TRY(Send({.method = "PUT",
                                        .key = key,
                                        .query = fmt::format("partNumber={}&{}", number, upload),
                                        .body = std::move(part)}));
    parts += fmt::format("<Part><PartNumber>{}</PartNumber><ETag>{}</ETag></Part>", number,
                         FindHeader(reply.headers, "etag"));
  }
  TRY(Send({.method = "POST",
            .key = key,
            .query = upload,
            .body = "<CompleteMultipartUpload>" + parts + "</CompleteMultipartUpload>"}));
  return {};
}

Result<std::string> Bucket::Get(const std::string& key) { return TRY(Send({.key = key})).body; }

Result<> Bucket::Download(const std::string& key, int file) {
  const off_t start = ::lseek(file, 0, SEEK_END);
  Sha256 digest;
  const auto begin = [&]() -> Result<ByteSink> {
    digest = {};
    if (::ftruncate(file, start) != 0 || ::lseek(file, start, SEEK_SET) < 0)
      return SystemError("make room for", key);
    return [&](std::string_view bytes) {
      digest.Add(bytes);
      return WriteAll(file, bytes, "a file in server.data_dir");
    };
  };
  // One that was copied in by other means has no digest.
  const auto check = [&](const ClientReply& reply) -> Result<> {
    const std::string_view stored = FindHeader(reply.headers, kDigestHeader);
    if (stored.empty() || stored == digest.TakeHex()) return {};
    return Fail(key + " comes back damaged: its SHA-256 is not the one that it was stored with",
                ErrorKind::kBusy);
  };
  TRY(Send({.key = key, .begin = begin, .check = check}));
  return {};
}

Result<> Bucket::Remove(const std::string& key) {
  if (const auto removed = Send({.method = "DELETE", .key = key});
      !Is(removed, ErrorKind::kNotFound))
    TRY(removed);
  return {};
}

Result<> Bucket::AbortUploads(const std::string& key) {
  const Xml list(
      TRY(Send({.query = fmt::format("prefix={}&uploads=", PercentEncode(prefix_ + key))})).body);
  for (const pugi::xml_node& upload : list.top().children("Upload"))
    std::ignore = Send({.method = "DELETE",
                        .key = key,
                        .query = "uploadId=" + PercentEncode(upload.child_value("UploadId"))});
  return {};
}

auto Bucket::List(const std::string& folder) -> Result<std::vector<Entry>> {
  const std::string prefix = prefix_ + folder;
  std::vector<Entry> entries;
  for (std::string more;;) {
    const Xml page(TRY(Send({.query = fmt::format("{}delimiter=%2F&list-type=2&prefix={}", more,
                                                  PercentEncode(prefix))}))
                       .body);
    for (const pugi::xml_node& object : page.top().children("Contents")) {
      const std::string key = object.child_value("Key");
      if (key.size() > prefix.size())
        entries.push_back({key.substr(prefix.size()),
                           ParseTime(object.child_value("LastModified")).value_or(Now())});
    }
    if (page["IsTruncated"] != "true") return entries;
    more = fmt::format("continuation-token={}&", PercentEncode(page["NextContinuationToken"]));
  }
}

}  // namespace sandlot
