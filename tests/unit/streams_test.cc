// What comes out of a sandbox must mean the same however the pipe cuts it into pieces.

#include <gtest/gtest.h>

#include <random>

#include "backend/result_reader.h"
#include "base/text.h"
#include "run/console.h"

namespace sandlot {
namespace {

void InPieces(std::mt19937& random, std::string_view bytes, const auto& take) {
  while (!bytes.empty()) {
    const std::string_view piece = bytes.substr(0, 1 + (random() % 9));
    take(piece);
    bytes.remove_prefix(piece.size());
  }
}

std::string Jumble(std::mt19937& random, const std::vector<std::string>& parts) {
  std::string text;
  for (std::size_t count = random() % 30; count > 0; --count)
    text += parts[random() % parts.size()];
  return text;
}

TEST(Console, NeverShowsASecretAndChangesNothingElse) {
  const Masker masker({{"A", "k3y漢k3y"}, {"B", "3y漢z"}});
  std::mt19937 random(1);
  for (int round = 0; round < 3000; ++round) {
    const std::string bytes =
        Jumble(random, {"k3y", "漢", "k3y漢k3y", "z", "k", "\xE6", "\xBC", "😀", " "});
    std::string streamed;
    Console console(masker, 1000, [&](ConsoleStream, std::string_view text) { streamed += text; });
    InPieces(random, bytes, std::bind_front(&Console::Write, &console, ConsoleStream::kStdout));
    console.Close();
    ASSERT_EQ(streamed, ToUtf8(masker.Mask(bytes)));
    ASSERT_EQ(streamed, console.text(ConsoleStream::kStdout));
    ASSERT_FALSE(streamed.contains("k3y漢k3y") || streamed.contains("3y漢z")) << streamed;
  }
}

TEST(Masker, KnowsTheUsualSpellings) {
  const Masker masker(
      {{"A", "p@ss!w0rd (x)/9"}, {"B", R"(it's "a" \ pass)"}, {"C", std::string(50, 'c') + "!"}});
  for (const std::string& spelt : std::vector<std::string>{
           "p%40ss!w0rd%20(x)%2F9", "p%40ss%21w0rd+%28x%29%2F9", "p%40ss%21w0rd%20%28x%29/9",
           R"(it\'s "a" \\ pass)", R"(it's \"a\" \\ pass)", std::string(32, 'c')}) {
    EXPECT_EQ(masker.Mask("<" + spelt + ">"), "<***>");
  }
  EXPECT_EQ(masker.Mask(std::string(31, 'c')), std::string(31, 'c'));
}

TEST(Masker, FindsACopyRightAfterOneThatIsCutShort) {
  const std::string cut = "sk-0123456789abcdefghijklmnopqrstuvwxyz";
  const std::string secret = cut + "sABCDEFGHIJ";
  EXPECT_EQ(Masker(Secrets{{"A", secret}}).Mask(cut + secret), "***");
}

TEST(Masker, KeepsJsonValid) {
  const Masker masker({{"A", "12\"4"}, {"B", "777"}, {"C", "e"}});
  const Json value = Json::Parse(R"({"k777":["a12\u00224b",777,17771e2,true,"\\",5]})", 4).value();
  EXPECT_EQ(masker.Mask(value).text(), R"({"k***":["a***b","***",17771e2,true,"\\",5]})");
}

struct Recorder final : JobListener {
  void OnConsole(ConsoleStream /*stream*/, std::string_view /*bytes*/) override {}
  Result<> OnEntry(const WorkEntry& entry) override { return OnFileBytes("<" + entry.path + ">"); }
  Result<> OnFileBytes(std::string_view bytes) override {
    seen += bytes;
    return {};
  }
  Result<> OnProxySocket(UniqueFd /*socket*/) override { return {}; }
  void OnProxyConnection(UniqueFd /*connection*/) override {}

  std::string seen;
};

std::string BytesOf(const Frame& frame) {
  return {reinterpret_cast<const char*>(&frame), sizeof frame};
}

TEST(ResultReader, FilesMayHoldAnythingEvenFrames) {
  const RunLimits limits;
  const std::string exit = BytesOf({.wait_status = 3 << 8});
  std::mt19937 random(2);
  for (int round = 0; round < 1000; ++round) {
    std::string stream = "{}";
    std::string expected;
    for (const std::string path : {"a", "bb"}) {
      const std::string content = Jumble(random, {exit, {'\0'}, "", "", "x"});
      const auto path_bytes = static_cast<std::uint16_t>(path.size());
      stream.append(
          BytesOf({.kind = FrameKind::kFile, .path_bytes = path_bytes, .size = content.size()}));
      stream.append(path).append(content);
      expected.append("<").append(path).append(">").append(content);
    }
    Recorder recorder;
    ResultReader reader(limits, recorder);
    InPieces(random, stream + exit + "after",
             [&](std::string_view piece) { ASSERT_TRUE(reader.Feed(piece)); });
    ASSERT_EQ(recorder.seen, expected);
    ASSERT_EQ(reader.json(), "{}");
    ASSERT_EQ(std::get<Exited>(reader.ending().value_or(Exited{})).code, 3);
  }
}

}  // namespace
}  // namespace sandlot
