#include "api/platform/platform_door.h"

#include "base/crypto.h"
#include "base/text.h"

namespace sandlot {

Result<> Admit(const Storage& storage, const PlatformKeys& keys, std::string_view key,
               HttpRequest& request) {
  const Projects& projects = storage.projects();
  const bool is_own = !keys.own.empty() && SecretsMatch(key, keys.own);
  Result<Project> project = projects.Authenticate(is_own ? keys.api : key, keys.api);
  if (keys.is_open && Is(project, ErrorKind::kUnauthorized))
    project = projects.Get(std::string(kDefaultProject));
  request.caller = TRY(std::move(project));
  return {};
}

Result<Json> ParsePlatformJson(std::string text) {
  text.erase(0, text.size() - WithoutByteOrderMark(text).size());
  return Json::Parse(IsUtf8(text) ? std::move(text) : ToUtf8(text), kPlatformDepth);
}

RunLimits LimitsFor(const RunService& runs, const PlatformLimits& own) {
  RunLimits limits = runs.limits();
  limits.section = own.section;
  limits.timeout = limits.max_timeout = own.timeout;
  limits.cpu_time = std::max(limits.cpu_time, (own.timeout + Seconds(1)) * limits.cpu_cores);
  limits.memory = own.memory;
  limits.result = own.result;
  limits.code_characters = UINT64_MAX;  // The size of the request bounds it.
  limits.nesting_depth = kPlatformDepth;
  return limits;
}

class Lines::Passage final : public Operation {
 public:
  Passage(Lines& owner, RunRequest request, std::vector<Line> lines, Tally& tally,
          RunService::Done done)
      : owner_(owner),
        request_(std::move(request)),
        lines_(std::move(lines)),
        tally_(tally),
        done_(std::move(done)) {
    ++tally_.waiting;
  }
  ~Passage() override { --(run_ ? tally_.running : tally_.waiting); }

  Result<> Advance() {
    while (tickets_.size() < lines_.size()) {
      const Line& line = lines_[tickets_.size()];
      const Project lane{.name = request_.project.name + "/" + line.name,
                         .concurrency = line.at_once};
      const std::size_t bytes = request_.code.size() + request_.inputs.document_size();
      tickets_.push_back(TRY(owner_.places_.Enter(lane, bytes, [this] {
        if (const Result<> went_on = Advance(); !went_on) Finish(std::unexpected(went_on.error()));
      })));
      if (!tickets_.back()->admitted()) return {};
    }
    run_ = TRY(owner_.runs_.Submit(std::move(request_), std::bind_front(&Passage::Finish, this)));
    --tally_.waiting;
    ++tally_.running;
    return {};
  }

 private:
  void Finish(Result<RunReport> report) { std::exchange(done_, nullptr)(std::move(report)); }

  Lines& owner_;
  RunRequest request_;
  std::vector<Line> lines_;
  Tally& tally_;
  RunService::Done done_;
  std::vector<std::unique_ptr<Admission::Ticket>> tickets_;
  std::unique_ptr<Operation> run_;
};

Lines::Lines(RunService& runs)
    : runs_(runs),
      places_(runs.loop(), {.concurrency = UINT64_MAX,
                            .queue = UINT64_MAX,
                            .queue_size = runs.admission().queue_size}) {}

Handled Lines::Submit(RunRequest request, std::vector<Line> lines, Tally& tally,
                      RunService::Done done) {
  std::erase_if(lines, [](const Line& line) { return line.at_once == 0; });
  auto passage = std::make_unique<Passage>(*this, std::move(request), std::move(lines), tally,
                                           std::move(done));
  TRY(passage->Advance());
  return passage;
}

}  // namespace sandlot
