// Where calls to AWS would go, with no call made.

#include <gmock/gmock.h>

#include "backend/lambda/aws_client.h"

namespace sandlot {
namespace {

TEST(UsualEndpoint, FollowsTheRegionsPartition) {
  const auto of = [](std::string_view service, const std::string& region) {
    const AwsEndpoint endpoint = UsualEndpoint(service, region);
    return endpoint.url + " " + endpoint.region;
  };
  EXPECT_EQ(of("lambda", "eu-west-1"), "https://lambda.eu-west-1.amazonaws.com eu-west-1");
  EXPECT_EQ(of("iam", "eu-west-1"), "https://iam.amazonaws.com us-east-1");
  EXPECT_EQ(of("lambda", "cn-northwest-1"),
            "https://lambda.cn-northwest-1.amazonaws.com.cn cn-northwest-1");
  EXPECT_EQ(of("iam", "cn-northwest-1"), "https://iam.cn-north-1.amazonaws.com.cn cn-north-1");
  EXPECT_EQ(of("iam", "us-gov-east-1"), "https://iam.us-gov.amazonaws.com us-gov-west-1");
}

TEST(IsAwsRegion, PassesNothingThatCouldNameAnotherHost) {
  for (const char* name : {"us-east-1", "us-gov-west-1", "eusc-de-east-1"})
    EXPECT_TRUE(IsAwsRegion(name)) << name;
  for (const char* name : {"", "s3", "s3-us-west-2", "s3-external-1", "a.test/us-east-1",
                           "us-east-1.a", "a@us-east-1", "US-EAST-1", "us--east-1", "us-east-1\n"})
    EXPECT_FALSE(IsAwsRegion(name)) << name;
}

}  // namespace
}  // namespace sandlot
