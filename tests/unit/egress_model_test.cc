// Random address policies, held against docs/network.md in plain arithmetic. Nothing here opens a
// socket or looks a name up.

#include <fmt/ranges.h>
#include <gtest/gtest.h>

#include <random>

#include "egress/policy.h"

namespace sandlot::model {
namespace {

using Bits = unsigned __int128;

constexpr Bits V4(Bits a, Bits b, Bits c = 0, Bits d = 0) {
  return (Bits{0xFFFF} << 32U) | (a << 24U) | (b << 16U) | (c << 8U) | d;
}
constexpr Bits V6(Bits first, Bits second = 0) { return (first << 112U) | (second << 96U); }
constexpr Bits kLow32 = 0xFFFF'FFFF;

bool IsV4(Bits address) { return (address & ~kLow32) == V4(0, 0); }

std::string TextOf(Bits address) {
  const unsigned width = IsV4(address) ? 8 : 16;
  std::vector<unsigned> parts;
  for (unsigned shift = IsV4(address) ? 32 : 128; shift > 0; shift -= width)
    parts.push_back((address >> (shift - width)) % (1U << width));
  return IsV4(address) ? fmt::format("{}", fmt::join(parts, "."))
                       : fmt::format("{:x}", fmt::join(parts, ":"));
}

struct Block {
  Bits size() const { return Bits{1} << ((IsV4(first) ? 32 : 128) - prefix); }
  bool Has(Bits address) const {
    return IsV4(address) == IsV4(first) && address / size() == first / size();
  }

  Bits first;
  unsigned prefix;
};

constexpr Block kNat64{V6(0x64, 0xFF9B), 96};
constexpr Block kSixToFour{V6(0x2002), 16};
constexpr Block kGlobalUnicast{V6(0x2000), 3};
// Outside that last one, all of IPv6 is internal.
constexpr auto kInternal = std::to_array<Block>({{V4(0, 0), 8},
                                                 {V4(10, 0), 8},
                                                 {V4(100, 64), 10},
                                                 {V4(127, 0), 8},
                                                 {V4(169, 254), 16},
                                                 {V4(168, 63, 129, 16), 32},
                                                 {V4(172, 16), 12},
                                                 {V4(192, 0), 24},
                                                 {V4(192, 0, 2), 24},
                                                 {V4(192, 88, 99), 24},
                                                 {V4(192, 168), 16},
                                                 {V4(198, 18), 15},
                                                 {V4(198, 51, 100), 24},
                                                 {V4(203, 0, 113), 24},
                                                 {V4(224, 0), 3},
                                                 {V6(0x2001), 23},
                                                 {V6(0x2001, 0xDB8), 32},
                                                 {V6(0x3FFF), 20}});

Bits Delivered(Bits address) {
  if (kNat64.Has(address)) return V4(0, 0) | (address & kLow32);
  return kSixToFour.Has(address) ? V4(0, 0) | ((address >> 80U) & kLow32) : address;
}

bool IsInternal(Bits address) {
  return (!IsV4(address) && !kGlobalUnicast.Has(address)) ||
         std::ranges::any_of(kInternal, [&](const Block& block) { return block.Has(address); });
}

// A name is its labels, one letter each, from the top down.
std::string Dotted(const std::string& labels) {
  return fmt::format("{}", fmt::join(labels.rbegin(), labels.rend(), "."));
}

struct List {
  bool HasName(const std::string& name) const {
    return std::ranges::any_of(domains, [&](const auto& domain) {
      return name.starts_with(domain.first) && !(domain.second && name == domain.first);
    });
  }
  bool Has(const std::string& name, Bits address) const {
    return HasName(name) || std::ranges::any_of(blocks, [&](const Block& block) {
             return block.Has(address) || block.Has(Delivered(address));
           });
  }

  std::vector<std::pair<std::string, bool>> domains;  // True for only what is below it.
  std::vector<Block> blocks;
  std::vector<std::string> written;
};

class Draw {
 public:
  std::string Name() {
    std::string labels(1 + (random_() % 3), 'a');
    for (char& label : labels) label += random_() % 2;
    return labels;
  }

  // At or by an edge of one of the blocks, and perhaps wrapped for a gateway.
  Bits Near(const std::vector<Block>& blocks) {
    const Block& block = blocks[random_() % blocks.size()];
    const Bits first = block.first / block.size() * block.size();
    const Bits anywhere = ((Bits{random_()} << 64U) | random_()) % block.size();
    const std::array offsets{Bits{0} - 1, Bits{0}, anywhere, block.size() - 1, block.size()};
    const Bits address = first + offsets.at(random_() % offsets.size());
    const std::array forms{address, kNat64.first | (address & kLow32),
                           kSixToFour.first | ((address & kLow32) << 80U) | random_()};
    return IsV4(address) ? forms.at(random_() % forms.size()) : address;
  }

  // Its blocks join `blocks`.
  List SomeList(std::vector<Block>& blocks) {
    List list;
    for (auto count = random_() % 3; count > 0; --count) {
      if (random_() % 2 == 0) {
        const auto& [labels, is_below] = list.domains.emplace_back(Name(), random_() % 2 == 0);
        list.written.push_back((is_below ? "*." : "") + Dotted(labels));
        continue;
      }
      const Bits first = Near(blocks);
      const unsigned prefix = 1 + (random_() % (IsV4(first) ? 32 : 128));
      blocks.push_back(list.blocks.emplace_back(Block{first, prefix}));
      list.written.push_back(fmt::format("{}/{}", TextOf(first), prefix));
    }
    return list;
  }

 private:
  std::mt19937_64 random_{1};
};

TEST(EgressPolicy, AgreesWithTheManualOnRandomSettings) {
  Draw draw;
  std::map<std::string, int> verdicts;
  for (int round = 0; round < 500; ++round) {
    std::vector<Block> blocks(kInternal.begin(), kInternal.end());
    blocks.insert(blocks.end(), {kNat64, kSixToFour, kGlobalUnicast, {V6(0xFC00), 7}, {1, 128}});
    const List allow = draw.SomeList(blocks);
    const List deny = draw.SomeList(blocks);
    const List internal = draw.SomeList(blocks);
    const EgressPolicy policy =
        EgressPolicy::From(
            {.allow = allow.written, .deny = deny.written, .allow_internal = internal.written})
            .value();
    for (int trial = 0; trial < 40; ++trial) {
      const Bits bits = draw.Near(blocks);
      const Address address = Address::Parse(TextOf(bits)).value_or(Address());
      const std::string name = trial % 4 == 0 ? "" : draw.Name();  // None for an address itself.
      const std::string host = name.empty() ? address.Text() : Dotted(name);
      const std::string expected = [&] {
        if (deny.Has(name, bits)) return "denied";
        if (!name.empty() && !allow.domains.empty() && allow.blocks.empty() &&
            !allow.HasName(name) && !internal.HasName(name)) {
          return "not looked up";
        }
        if (internal.Has(name, bits)) return "allowed inside";
        if (IsInternal(Delivered(bits))) return "internal";
        return allow.written.empty() || allow.Has(name, bits) ? "allowed" : "not allowed";
      }();
      ++verdicts[expected];
      const bool is_looked_up = !policy.JudgeName(host);
      ASSERT_TRUE((is_looked_up && !policy.JudgeAddress(host, address)) ==
                      expected.starts_with("allowed") &&
                  !(is_looked_up && expected == "not looked up"))
          << fmt::format("{} at {} is {} by allow {}, deny {}, allow_internal {}", host,
                         TextOf(bits), expected, allow.written, deny.written, internal.written);
    }
  }
  EXPECT_EQ(verdicts.size(), 6U);
  for (const auto& [verdict, count] : verdicts) EXPECT_GT(count, 500) << verdict;
}

}  // namespace
}  // namespace sandlot::model
