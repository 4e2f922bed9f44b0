#include <gtest/gtest.h>
#include <sys/stat.h>

#include "archive/bundle.h"
#include "image/tar_writer.h"

namespace sandlot {
namespace {

// Under LeakSanitizer, this also shows that such a writer frees all that it has.
TEST(Archives, OneThatIsAbandonedGetsNoEnd) {
  int writes = 0;
  const ByteSink count = [&writes](std::string_view) {
    ++writes;
    return Result<>();
  };
  ASSERT_TRUE(TarWriter(count).AddEntry("a", S_IFREG | 0644, "content", 0));
  {
    ArchiveWriter writer(count);
    ASSERT_TRUE(AddItem(writer, {.path = "a", .mode = S_IFREG | 0644, .size = 1 << 30}));
  }
  EXPECT_EQ(writes, 0);
  EXPECT_TRUE(TarWriter(count).Close() && ArchiveWriter(count).Close());
  EXPECT_EQ(writes, 2);
}

}  // namespace
}  // namespace sandlot
