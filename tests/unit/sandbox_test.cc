// The pure parts of the doors for other providers' workspaces.

#include <gmock/gmock.h>

#include <random>

#include "api/opensandbox/command_events.h"
#include "api/provider/requests.h"
#include "egress/rules.h"
#include "http/multipart.h"
#include "jail/workspace_mounts.h"

namespace sandlot {
namespace {

using FormParts = std::vector<std::pair<std::string, std::string>>;

std::string TextFrom(std::mt19937& random, const std::vector<std::string>& pieces) {
  std::string text;
  for (std::size_t count = random() % 20; count > 0; --count)
    text += pieces[random() % pieces.size()];
  return text;
}

// The parts that have ended, and whether the form has.
std::pair<FormParts, bool> ReadForm(std::string_view body, std::mt19937& random) {
  using enum MultipartReader::Piece::Kind;
  MultipartReader reader =
      MultipartReader::For(R"(Multipart/Form-Data; a=b; Boundary="B;1")").value();
  FormParts parts;
  FormParts::value_type open;
  for (;;) {
    const auto [kind, text] = reader.Next().value();
    if (kind == kEnd || (kind == kNeedsMore && body.empty())) return {parts, kind == kEnd};
    if (kind == kPartBegins) open = {text, ""};
    if (kind == kContent) open.second += text;
    if (kind == kPartEnds) parts.push_back(open);
    if (kind != kNeedsMore) continue;
    const std::string_view piece = body.substr(0, 1 + (random() % 30));
    reader.Add(piece);
    body.remove_prefix(piece.size());
  }
}

TEST(Multipart, GivesWholePartsHoweverItIsCutUpOrCutShort) {
  std::mt19937 random(1);
  for (int round = 0; round < 2000; ++round) {
    FormParts parts(random() % 4);
    std::string body = round % 2 == 0 ? "" : "a preamble\r\n";
    for (auto& [name, content] : parts) {
      name = TextFrom(random, {"a", " ", "="});
      content = TextFrom(random, {"\r", "\n", "\r\n", "--", "\r\n--B;", "\r\n--B;1x", {'\0'}});
      body.append("--B;1\r\ncontent-disposition: form-data; name=\"").append(name);
      body.append("\"; filename=\"a\"; name=\"b\"\r\n\r\n").append(content).append("\r\n");
    }
    body += "--B;1--";
    EXPECT_EQ(ReadForm(body + "\r\nan epilogue", random), std::pair(parts, true));

    const auto [some, has_ended] = ReadForm(body.substr(0, random() % body.size()), random);
    ASSERT_TRUE(!has_ended && (parts.empty() || some.size() < parts.size()));
    EXPECT_TRUE(std::equal(some.begin(), some.end(), parts.begin()));
  }
}

std::vector<std::string> LinesOf(std::string_view text, std::size_t piece_size) {
  LineSplitter splitter;
  std::vector<std::string> lines;
  for (std::size_t at = 0; at < text.size(); at += piece_size) {
    for (std::string_view piece = text.substr(at, piece_size); !piece.empty();) {
      if (auto line = splitter.Next(piece)) lines.push_back(*std::move(line));
    }
  }
  lines.push_back(splitter.TakeRest());
  return lines;
}

TEST(LineSplitter, DoesNotDependOnHowBytesArrive) {
  EXPECT_THAT(LinesOf("a\r\n\r\n\rb\nc", 100), testing::ElementsAre("a", "\n", "\n", "b", "c"));
  std::mt19937 random(2);
  for (int round = 0; round < 2000; ++round) {
    const std::string text = TextFrom(random, {"a", "\r", "\n"});
    EXPECT_EQ(LinesOf(text, 1 + (random() % 4)), LinesOf(text, 100));
  }
}

TEST(LineSplitter, SplitsAnEndlessLineBetweenCharacters) {
  const std::string start(LineSplitter::kLongestLine.bytes() - 1, 'a');
  EXPECT_TRUE(LinesOf(start + "表", 1 << 20) == std::vector<std::string>({start, "表"}));
}

TEST(EgressRules, TheFirstMatchDecidesAndNoNameIsLookedUpForARange) {
  const EgressRules rules = EgressRules::Parse(Json::FromTrustedText(R"({"egress": [
    {"action": "deny", "target": "11.0.0.128/25"}, {"action": "Allow", "target": "A.test."},
    {"action": "allow", "target": "*.b.test"}, {"action": "allow", "target": "11.0.0.0/8"},
    {"action": "deny", "target": "a.test"}]})"))
                                .value();
  for (const char* host : {"a.test", "x.y.b.test", "11.0.0.1"})
    EXPECT_FALSE(rules.Judge(host)) << host;
  for (const char* host :
       {"x.a.test", "b.test", "xb.test", "c.test", "11.0.0.200", "::ffff:b00:c8"})
    EXPECT_TRUE(rules.Judge(host)) << host;
  EXPECT_TRUE(rules.Judge("a.test", Address::Parse("11.0.0.200")));
  EXPECT_EQ(EgressRules::Parse(rules.ToJson())->ToJson().text(), rules.ToJson().text());
}

TEST(HostPaths, OnlyWhatIsBeneathANamedOneIsFound) {
  const std::vector<std::string> allowed{"/srv/a/fixed:ro", "/srv/a/", "/"};
  const HostDirectory found = FindHostDirectory(allowed, "/srv//a/./fixed/b").value();
  EXPECT_EQ(std::tie(found.top, found.below, found.is_read_only),
            std::tuple("/srv/a/fixed", "/b/", true));
  EXPECT_FALSE(FindHostDirectory(allowed, "/srv/a/fixedly")->is_read_only);
  for (const char* path : {"/srv", "/srv/ab", "/srv/a/../b", "srv/a", ""})
    EXPECT_FALSE(FindHostDirectory(allowed, path)) << path;
}

TEST(Quantities, AreReadAsKubernetesWritesThem) {
  const auto read = [](const std::string& json) {
    return QuantityOf(Json::FromTrustedText(R"({"q":)" + json + "}"), "q");
  };
  for (const auto& [json, value] : std::vector<std::pair<std::string, double>>{
           {"2", 2}, {R"("500m")", 0.5}, {R"("5M")", 5e6}, {R"(" 1.5gi ")", 3 << 29}})
    EXPECT_EQ(read(json).value(), value) << json;
  for (const char* json : {"-1", "true", R"("Gi")", R"("1.2.3")", R"("1GB")", R"("99999999Ti")"})
    EXPECT_FALSE(read(json)) << json;
}

}  // namespace
}  // namespace sandlot
