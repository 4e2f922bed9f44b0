#include "run/field_type.h"

#include <gtest/gtest.h>

#include <random>

namespace sandlot {
namespace {

using enum FieldType;

constexpr const char* kRefused = "refused";

std::string Text(const Checked& checked) {
  return checked ? std::string(checked->text()) : kRefused;
}

void ExpectConversions(FieldType type,
                       std::initializer_list<std::pair<const char*, const char*>> rows) {
  for (const auto& [given, expected] : rows) {
    EXPECT_EQ(Text(ConvertValue(Json::Parse(given, 8).value(), type, 2)), expected) << given;
  }
}

TEST(ConvertValue, Integers) {
  ExpectConversions(kInteger, {{"42", "42"},
                               {R"(" +007 ")", "7"},
                               {"3.0", "3"},
                               {"-0.0", "0"},
                               {"1.5e3", "1500"},
                               {"1200e-2", "12"},
                               {R"("123456789012345678901234567")", "123456789012345678901234567"},
                               {"9007199254740993.0", "9007199254740993"},
                               {"3.5", kRefused},
                               {"1e-1", kRefused},
                               {"1e999999999", kRefused},
                               {R"("1,000")", kRefused},
                               {R"("0x10")", kRefused},
                               {R"("")", kRefused},
                               {"true", kRefused},
                               {"[1]", kRefused},
                               {"null", kRefused}});
}

TEST(ConvertValue, Numbers) {
  ExpectConversions(kNumber, {{R"("-.5")", "-0.5"},
                              {R"("2.")", "2"},
                              {R"("1e3")", "1e3"},
                              {R"("1..5")", kRefused},
                              {R"("1,5")", kRefused},
                              {R"("NaN")", kRefused},
                              {R"("\"1\"")", kRefused}});
}

TEST(ConvertValue, BooleansStringsAndContainers) {
  ExpectConversions(kBoolean, {{R"(" False")", "false"},
                               {"1", "true"},
                               {R"("0")", "false"},
                               {"2", kRefused},
                               {R"("")", kRefused}});
  ExpectConversions(kString, {{"1.50", R"("1.50")"}, {"true", R"("true")"}, {"[]", kRefused}});
  ExpectConversions(kArray, {{R"("[[1]]")", "[[1]]"}, {R"("[[[1]]]")", kRefused}, {"1", kRefused}});
  ExpectConversions(kObject, {{R"("{}")", "{}"}, {R"("[]")", kRefused}});
}

TEST(ConvertValue, Dates) {
  ExpectConversions(kDate, {{R"("2024-02-29")", R"("2024-02-29")"},
                            {R"("2025-04-30 09:30")", R"("2025-04-30T09:30:00")"},
                            {R"("2025-04-30t09:30:01.25z")", R"("2025-04-30T09:30:01.25Z")"},
                            {R"("2025-04-30T09:30-03")", R"("2025-04-30T09:30:00-03:00")"},
                            {R"("2025-02-29")", kRefused},
                            {R"("2025-04-30T24:00")", kRefused},
                            {R"("2025-04-30T09:30 CET")", kRefused},
                            {R"("04/05/2025")", kRefused},
                            {"1700000000", kRefused}});
}

TEST(ConvertValue, Binary) {
  ExpectConversions(kBinary, {{R"("")", R"("")"},
                              {R"("YQ")", R"("YQ==")"},
                              {R"("-_\r\n8=")", R"("+/8=")"},
                              {R"("Y")", kRefused},
                              {R"("YQ=")", kRefused},
                              {R"("YQ==YQ==")", kRefused},
                              {R"("not base64")", kRefused}});
}

TEST(CheckValue, ConvertsNothingButWholeNumbers) {
  EXPECT_EQ(Text(CheckValue(Json::FromString("3"), kInteger)), kRefused);
  EXPECT_EQ(Text(CheckValue(Json::FromTrustedText("3"), kString)), kRefused);
  EXPECT_EQ(Text(CheckValue(Json::FromTrustedText("3.0"), kInteger)), "3");
}

TEST(ConvertValue, WhatItAcceptsIsValidAndStable) {
  constexpr std::string_view kAlphabet = "0019.eE+- =Y[]";
  std::mt19937 random(3);
  int accepted = 0;
  for (int round = 0; round < 20'000; ++round) {
    std::string text(random() % 7, ' ');
    for (char& symbol : text) symbol = kAlphabet[random() % kAlphabet.size()];
    const auto type = static_cast<FieldType>(random() % 8);
    const Checked converted = ConvertValue(Json::FromString(text), type, 8);
    if (!converted) continue;
    ++accepted;
    ASSERT_TRUE(Json::Parse(Text(converted), 8)) << text;
    ASSERT_EQ(Text(CheckValue(*converted, type)), Text(converted)) << text;
  }
  EXPECT_GT(accepted, 3000);
}

}  // namespace
}  // namespace sandlot
