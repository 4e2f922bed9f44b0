#include "base/json.h"

#include <gtest/gtest.h>

#include <array>
#include <random>

#include "base/json_writer.h"
#include "base/text.h"

namespace sandlot {
namespace {

Result<Json> Parse(std::string text) { return Json::Parse(std::move(text), 8); }

TEST(Json, NumbersKeepEveryDigit) {
  for (const std::string number :
       {"123456789012345678901234567890", "0.1000000000000000000001", "-0", "1E400"}) {
    EXPECT_EQ(Parse("{\"n\" : " + number + " }").value()["n"].text(), number);
  }
}

TEST(Json, RefusesWhatIsNotExactlyOneValue) {
  for (const char* text : {"", "{} {}", "[1,]", "{'a':1}", "NaN", "01", "\"\xff\"", "\"a\nb\"",
                           R"("\ud")", R"("\udzzz")", "// note\n1"}) {
    EXPECT_FALSE(Parse(text)) << text;
  }
}

TEST(Json, LimitsDepth) {
  EXPECT_TRUE(Json::Parse("[[{}]]", 3));
  EXPECT_EQ(Json::Parse("[[{}]]", 2).error().kind, ErrorKind::kTooLarge);
}

TEST(Json, TheLastMemberOfANameWins) {
  EXPECT_EQ(Parse(R"({"a":1,"b":{"a":3},"\u0061":2})").value()["a"].text(), "2");
}

TEST(Json, JoinsSurrogatePairsAndKeepsHalves) {
  EXPECT_EQ(Parse(R"("\ud83d\udc69")").value().String(), "👩");
  EXPECT_EQ(Json::FromString(Parse(R"("\uD83D!")").value().String()).text(), R"("\ud83d!")");
}

TEST(Json, AnyStringsSurviveWritingAndReading) {
  const std::array<std::string, 12> pieces{"\"", "\\", "\\u", "d8", "]",  "}",
                                           ",",  ":",  " ",   "\n", "漢", std::string(1, '\0')};
  std::mt19937 random(1);
  const auto text = [&] {
    std::string joined;
    for (auto count = random() % 6; count > 0; --count)
      joined += pieces.at(random() % pieces.size());
    return joined;
  };
  for (int round = 0; round < 5000; ++round) {
    const std::string key = text();
    const std::string inner = text();
    JsonWriter writer;
    writer.BeginObject().Key(key).BeginArray().Value(inner).EndArray().Member("last", round);
    const Json json = Parse(writer.EndObject().Take()).value();
    ASSERT_EQ(json[key].Items().Next().value_or(JsonItem()).value.String(), inner) << json.text();
    ASSERT_EQ(json["last"].text(), std::to_string(round)) << json.text();
  }
}

TEST(Text, AnyBytesBecomeUtf8) {
  std::mt19937 random(2);
  for (int round = 0; round < 5000; ++round) {
    std::string bytes(random() % 6, '\0');
    for (char& byte : bytes) byte = static_cast<char>(random());
    ASSERT_TRUE(IsUtf8(ToUtf8(bytes)));
    ASSERT_EQ(ToUtf8(bytes) == bytes, IsUtf8(bytes));
  }
}

}  // namespace
}  // namespace sandlot
