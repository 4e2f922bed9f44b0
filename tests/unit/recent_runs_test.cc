#include "run/recent_runs.h"

#include <gtest/gtest.h>

namespace sandlot {
namespace {

WallTime AtSecond(int second) { return WallTime(std::chrono::seconds(1'000'000 + second)); }

TEST(RecentRuns, SumsEachStepAndForgetsItAfterAnHour) {
  RecentRuns recent;
  recent.Count("p", {.usage{.wall = Milliseconds(30)}}, Seconds(1), AtSecond(0));
  recent.Count("p", {.outcome = std::unexpected(RunFailure()), .usage{.wall = Milliseconds(10)}},
               Seconds(2), AtSecond(9));
  recent.CountRefusal("p", AtSecond(10));
  const std::vector<RecentRuns::Step> steps = recent.Steps("p", AtSecond(3599));
  ASSERT_EQ(steps.size(), 2U);
  EXPECT_EQ(std::tuple(steps[0].runs, steps[0].errors, steps[0].refused), std::tuple(2U, 1U, 0U));
  EXPECT_EQ(std::tuple(steps[0].wall.count(), steps[0].longest.count(), steps[0].waited.count()),
            std::tuple(40, 30, 3000));
  EXPECT_EQ(steps[1].start, AtSecond(10));
  EXPECT_EQ(recent.Steps("p", AtSecond(3600)).size(), 1U);
  EXPECT_TRUE(recent.Steps("other", AtSecond(10)).empty());
}

TEST(RecentRuns, StaysInOrderWhenTheClockIsSetBack) {
  RecentRuns recent;
  for (const int second : {0, 500, 20}) recent.CountRefusal("p", AtSecond(second));
  const std::vector<RecentRuns::Step> steps = recent.Steps("p", AtSecond(20));
  ASSERT_EQ(steps.size(), 2U);
  EXPECT_EQ(steps[1].start, AtSecond(20));
}

}  // namespace
}  // namespace sandlot
