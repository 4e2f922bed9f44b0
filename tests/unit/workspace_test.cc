#include <gtest/gtest.h>
#include <sys/socket.h>

#include <algorithm>
#include <filesystem>
#include <random>

#include "base/files.h"
#include "channel/channel.h"
#include "workspace/calls.h"
#include "workspace/lifecycle.h"

namespace sandlot {
namespace {

std::string JumbledPath(std::mt19937& random, const std::vector<std::string>& parts) {
  std::string text;
  for (std::size_t count = random() % 8; count > 0; --count) text += parts[random() % parts.size()];
  return text;
}

TEST(Paths, OneThatIsAcceptedNamesTheSamePlaceInsideTheVolume) {
  namespace fs = std::filesystem;
  std::mt19937 random(1);
  int accepted = 0;
  for (int i = 0; i < 20'000; ++i) {
    const std::string path =
        JumbledPath(random, {"/", "/", ".", "..", "a", "workspace", "/workspace", "\\"});
    const Result<std::string> normal = NormalizePath(path);
    if (!normal) continue;
    ++accepted;
    const fs::path meant = (fs::path("/workspace") / path / "").lexically_normal();
    ASSERT_EQ(fs::path("/workspace/" + *normal + "/").lexically_normal(), meant) << path;
    ASSERT_TRUE(meant.native().starts_with("/workspace/")) << path;
  }
  EXPECT_GT(accepted, 5000);
}

TEST(Paths, NoTwoChatsShareADirectory) {
  std::mt19937 random(2);
  std::map<std::string, std::string> chats;
  for (int i = 0; i < 20'000; ++i) {
    const std::string chat =
        "." + JumbledPath(random, {"/", ".", "%", "2F", "25", "-", std::string(99, 'x')});
    const std::string directory = ChatDirectory(chat);
    ASSERT_EQ(chats.emplace(directory, chat).first->second, chat);
    ASSERT_EQ(NormalizePath(directory).value_or(""), directory);
    ASSERT_EQ(std::ranges::count(directory, '/'), 1);
  }
}

Situation After(Situation now, const Transition& done) {
  now.state = done.result;
  now.unfinished = nullptr;
  now.has_old_settings &= !std::ranges::count(done.steps, Step::kPrepare);
  now.has_old_image &= !done.adopts_draft;
  return now;
}

TEST(Lifecycle, NoStepOfAnyOperationIsADeadEnd) {
  using enum WorkspaceState;
  for (const Transition& cut_short : Transitions()) {
    for (std::size_t step = 0; step < cut_short.steps.size(); ++step) {
      for (const WorkspaceState goal : {kRunning, kArchived, kMerged, kDeleted}) {
        Situation now{.state = kStopped,
                      .unfinished = &cut_short,
                      .step = step,
                      .has_old_settings = true,
                      .has_old_image = true};
        for (int operations = 0; const Transition* next = NextTransition(now, goal); ++operations) {
          ASSERT_LT(operations, 5);
          now = After(now, *next);
        }
        EXPECT_EQ(now.state, cut_short.name == "delete" ? kDeleted : goal) << cut_short.name;
      }
    }
  }
}

// Until an operation commits, it must leave alone what its undoing goes back to.
TEST(Lifecycle, NothingIsRemovedBeforeTheCommit) {
  for (const Transition& operation : Transitions()) {
    for (std::size_t step = 0; step < operation.undoable_steps; ++step) {
      ASSERT_NE(operation.UndoAt(step), nullptr) << operation.name;
      for (const Step removal : {Step::kRemoveDisk, Step::kRemoveOldDisk, Step::kDropArchive})
        EXPECT_NE(operation.steps.at(step), removal) << operation.name;
    }
  }
}

// The daemon's end of a channel, with one call open, and the raw other end.
class ChannelTest : public testing::Test {
 protected:
  ChannelTest() {
    std::array ends{-1, -1};
    ::socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data());
    peer = UniqueFd(ends[1]);
    channel = std::make_unique<Channel>(loop, UniqueFd(ends[0]), [this] { is_closed = true; });
    stream.Listen({.on_part = [this](Part, std::string_view bytes) { received += bytes.size(); },
                   .on_result = [this](Result<Json> given) { result = std::move(given); }});
    channel->Open(stream, Json::FromTrustedText("{}"));
  }

  void Send(auto type, std::string_view bytes, std::size_t claimed_size = 0) {
    const std::array<std::uint32_t, 3> header{
        1, static_cast<std::uint32_t>(type),
        static_cast<std::uint32_t>(std::max(claimed_size, bytes.size()))};
    ASSERT_TRUE(
        WriteAll(peer.get(), {reinterpret_cast<const char*>(header.data()), sizeof header}, ""));
    ASSERT_TRUE(WriteAll(peer.get(), bytes, ""));
    Timer turn(loop);
    turn.Start(Milliseconds(1), [this] { loop.Stop(); });
    loop.Run();
  }

  EventLoop loop;
  UniqueFd peer;
  std::unique_ptr<Channel> channel;
  Stream stream;
  std::size_t received = 0;
  Result<Json> result;
  bool is_closed = false;
};

TEST_F(ChannelTest, APeerThatIgnoresTheWindowIsCutOff) {
  const std::string piece(64 << 10, 'x');
  for (int i = 0; i < 40; ++i) Send(Part::kData, piece);
  EXPECT_FALSE(is_closed);
  stream.Pause();
  received = 0;
  for (int i = 0; i < 40 && !is_closed; ++i) Send(Part::kData, piece);
  EXPECT_TRUE(is_closed);
  EXPECT_LE(received, 1U << 20U);
}

TEST_F(ChannelTest, AnOversizedFrameIsRefusedByItsHeader) {
  Send(Part::kData, "", Channel::kLargestFrame + 1);
  EXPECT_TRUE(is_closed);
}

TEST_F(ChannelTest, TheGuestMayOpenNothing) {
  Send(Channel::kOpen, "{}");
  EXPECT_TRUE(is_closed);
}

TEST_F(ChannelTest, AResultMustBeAnObject) {
  Send(Part::kResult, "<script>");
  EXPECT_TRUE(is_closed);
}

TEST_F(ChannelTest, TheGuestCannotClaimThatTheKeyIsWrong) {
  Send(Part::kFailure, "unauthorized \xFF");
  ASSERT_FALSE(result);
  EXPECT_EQ(result.error().kind, ErrorKind::kWorkspaceFailed);
  EXPECT_EQ(result.error().message, "\uFFFD");
}

}  // namespace
}  // namespace sandlot
