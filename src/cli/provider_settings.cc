#include <fmt/core.h>

#include "base/text.h"
#include "cli/settings_table.h"
#include "cli/workspace_host.h"

namespace sandlot {
namespace {

constexpr std::size_t kLongestImageReference = 150;

Result<std::string> KeyFromVault(const StorageOptions& storage, const std::string& path) {
  const std::vector<std::string_view> parts = Split(path, '/');
  if (parts.size() != 2) return Fail("key_secret must be PROJECT/NAME");
  const std::unique_ptr<Database> database = TRY(OpenDatabase(storage));
  const Secrets secrets = TRY(TRY(OpenVault(storage, *database)).Reveal(std::string(parts[0])));
  const auto found = secrets.find(std::string(parts[1]));
  if (found == secrets.end()) return Fail("key_secret: the vault has no secret " + Quoted(path));
  return std::string(Trim(found->second));
}

// What is wrong with a URL may be a password in it, so it is not shown.
Result<> TidyProviderUrl(std::string_view setting, std::string& url) {
  while (url.ends_with('/')) url.pop_back();
  const bool has_scheme = url.starts_with("http://") || url.starts_with("https://");
  if (url.empty() || (has_scheme && IsPlainName(url, "-._~:/[]%", 2000))) return {};
  return Fail(fmt::format("{} must be an http:// or https:// URL with no user or query", setting));
}

// Each message starts with the name of a setting.
Result<ProviderOptions> CompleteOptions(const Settings& settings, const std::string& name) {
  ProviderOptions options = *settings.hosted.Find(name);
  // One provider must never be sent the key of another.
  const bool is_the_one = name == settings.workspaces.backend && settings.runs_backend != "lambda";
  if (options.url.empty() && is_the_one) options.url = settings.backend_url;
  if (options.key.empty() && !options.key_secret.empty())
    options.key = TRY(KeyFromVault(settings.storage, options.key_secret));
  if (options.key.empty() && is_the_one) options.key = settings.backend_key;
  if (options.volume_manager_key.empty()) options.volume_manager_key = options.key;

  TRY(TidyProviderUrl("url", options.url));
  TRY(TidyProviderUrl("volume_manager_url", options.volume_manager_url));
  TRY(TidyProviderUrl("gateway_url", options.gateway_url));
  if (options.url.empty())
    return Fail(is_the_one ? "url is not set, nor is --backend-url" : "url is not set");
  if (!std::ranges::all_of(options.key + options.volume_manager_key,
                           [](char c) { return c > ' ' && c <= '~'; }))
    return Fail("key may have only ASCII, with no spaces");
  if (!options.image.empty() && !IsPlainName(options.image, "-_.:/@", kLongestImageReference))
    return Fail(fmt::format("image must be a reference of up to {} bytes", kLongestImageReference));
  std::string& accepted = options.accept_unenforced_network;
  accepted = AsciiLower(accepted);
  if (!accepted.empty() && accepted != "public" && accepted != "any")
    return Fail(R"(accept_unenforced_network must be "public", "any" or empty)");
  return options;
}

}  // namespace

Result<ProviderOptions> CompleteProvider(const Settings& settings, const std::string& name) {
  Result<ProviderOptions> options = CompleteOptions(settings, name);
  return options ? options : Fail(name + "." + options.error().message);
}

std::vector<Setting> ProviderTable(HostedOptions& options) {
  ProviderOptions& open = options.opensandbox;
  ProviderOptions& devbox = options.devbox;
  return {
      {"opensandbox.url", &open.url},
      {"opensandbox.key", &open.key},
      {"opensandbox.key_secret", &open.key_secret},
      {"opensandbox.image", &open.image},
      {"opensandbox.accept_unenforced_network", &open.accept_unenforced_network},
      {"opensandbox.retry_seconds", &open.retry_time, 0, 600},
      {"opensandbox.start_seconds", &open.start_time, 1, 3600},
      {"opensandbox.lease_seconds", &open.lease, 60, 86400},
      {"opensandbox.volume_manager_url", &open.volume_manager_url},
      {"opensandbox.volume_manager_key", &open.volume_manager_key},
      {"devbox.url", &devbox.url},
      {"devbox.key", &devbox.key},
      {"devbox.key_secret", &devbox.key_secret},
      {"devbox.image", &devbox.image},
      {"devbox.accept_unenforced_network", &devbox.accept_unenforced_network},
      {"devbox.retry_seconds", &devbox.retry_time, 0, 600},
      {"devbox.start_seconds", &devbox.start_time, 1, 3600},
      {"devbox.gateway_url", &devbox.gateway_url},
  };
}

}  // namespace sandlot
