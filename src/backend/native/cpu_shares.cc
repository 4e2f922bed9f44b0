#include "backend/native/cpu_shares.h"

#include <algorithm>

namespace sandlot {
namespace {

constexpr Seconds kRoundInterval{0.25};
constexpr Seconds kProjectMemory{10};  // So that a project's next short run finds room made.

}  // namespace

class CpuShares::Membership final : public Operation {
 public:
  Membership(Project& project, Slot& slot)
      : project_(project), claim_(project.claims.insert(project.claims.end(), {.slot = &slot})) {}
  ~Membership() override {
    claim_->slot->DivideCpuShare(1);
    project_.claims.erase(claim_);
    project_.last_seen = Clock::now();
  }

 private:
  Project& project_;
  std::list<Claim>::iterator claim_;
};

std::unique_ptr<Operation> CpuShares::Enter(const std::string& project, Slot& slot) {
  Project& found = projects_[project];
  auto membership = std::make_unique<Membership>(found, slot);
  slot.DivideCpuShare(found.divisor);
  if (projects_.size() > 1 && !next_round_.pending()) Rebalance();
  return membership;
}

void CpuShares::Rebalance() {
  std::erase_if(projects_, [](const auto& entry) {
    return entry.second.claims.empty() && Clock::now() - entry.second.last_seen > kProjectMemory;
  });
  const bool is_contended = projects_.size() > 1;
  for (auto& [name, project] : projects_) {
    std::uint32_t computing = 0;  // One that waits takes nothing from the others.
    for (Claim& claim : project.claims) {
      const Seconds cpu = claim.slot->Read().cpu;
      if (cpu > std::exchange(claim.cpu_at_last_look, cpu)) ++computing;
    }
    project.divisor = is_contended ? std::max(computing, 1U) : 1;
    for (const Claim& claim : project.claims) claim.slot->DivideCpuShare(project.divisor);
  }
  if (is_contended) next_round_.Start(kRoundInterval, [this] { Rebalance(); });
}

}  // namespace sandlot
