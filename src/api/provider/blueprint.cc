#include "api/provider/blueprint.h"

#include <fmt/core.h>

#include "api/provider/wide_calls.h"
#include "base/crypto.h"
#include "base/text.h"

namespace sandlot {
namespace {

constexpr std::string_view kFastGptEntrypoint = "/home/sandbox/entrypoint.sh";

// FastGPT's own image has these two. No IDE agent needs the password here, but FastGPT asks for it.
constexpr std::string_view kMakeEntrypoint = R"(if [[ ! -e {0} ]]; then
  [[ -d /home/sandbox ]] || mkdir -p /home/sandbox
  printf '#!/bin/sh\nexec sleep infinity\n' >{0} && chmod +x {0}
fi
)";
constexpr std::string_view kMakePassword = R"(mask=$(umask) && umask 077
printf %s {} >~/.fastgpt-ide-agent-password
$mask
)";

std::string StartupScriptOf(const Blueprint& blueprint) {
  std::string script;
  const auto agent = blueprint.environment.find("IDE_AGENT_ENABLED");
  if (agent != blueprint.environment.end() && agent->second == "true")
    script += fmt::format(kMakePassword, Base64Url(RandomHex(16)));

  const std::vector<std::string>& words = blueprint.entrypoint;
  // The SDK's default only keeps a container alive.
  if (words.empty() || words == std::vector<std::string>{"tail", "-f", "/dev/null"}) return script;
  if (words.front() == kFastGptEntrypoint)
    script += fmt::format(kMakeEntrypoint, kFastGptEntrypoint);
  return script + fmt::format("(exec -- {}) >>/tmp/entrypoint.log 2>&1 &\n", ShellWords(words));
}

}  // namespace

void Blueprint::ChooseImage(const WorkspaceContext& context, Sequence& sequence,
                            const std::string& reference) {
  const std::string tagged = reference.substr(reference.rfind('/') + 1);
  std::vector<std::string> names{tagged, tagged.substr(0, tagged.find_first_of(":@"))};
  if (names[0] == names[1]) names.pop_back();
  for (const std::string& name : names) {
    sequence.Add([this, &context, name](Done<> done) -> Result<std::unique_ptr<Operation>> {
      if (!image.empty() || !IsPlainName(name, "-_.:", 128)) return nullptr;
      return TRY(context.Backend(context.options.backend))
          ->FindImage(name, [this, name,
                             done = std::move(done)](const Result<std::string>& found) mutable {
            if (found) image = name;
            done(found || Is(found, ErrorKind::kInvalidRequest) ? Result<>()
                                                                : std::unexpected(found.error()));
          });
    });
  }
}

JsonWriter Blueprint::BeginSettings(const WorkspaceOptions& options) const {
  JsonWriter json;
  json.BeginObject().Key("environment").Object(environment).Key("limits").BeginObject();
  if (cpu_cores) json.Member("cpu_cores", *cpu_cores);
  if (memory != MiB()) json.Member("memory_mib", memory.count);
  // Their figure is for files of work alone, or is not enforced, and ours takes in all installs.
  if (disk > options.limits.disk) json.Member("disk_mib", disk.count);
  json.EndObject();
  if (!image.empty()) json.Member("image", image);
  if (const std::string script = StartupScriptOf(*this); !script.empty())
    json.Member("startup_script", script);
  return json;
}

}  // namespace sandlot
