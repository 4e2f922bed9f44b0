#include "base/event_loop.h"

#include <gtest/gtest.h>

#include <array>
#include <list>

#include "base/message_socket.h"
#include "run/admission.h"

namespace sandlot {
namespace {

void RunBriefly(EventLoop& loop) {
  Timer stop(loop);
  stop.Start(Milliseconds(10), [&loop] { loop.Stop(); });
  loop.Run();
}

// A false wake-up would hand a slot to the next run while the last one's processes still lived.
TEST(Watch, NeverInheritsTheEventOfAClosedDescriptor) {
  EventLoop loop;
  std::list<Watch> watches;
  std::array<SocketPair, 4> sockets{MakeMessageSockets(), MakeMessageSockets(),
                                    MakeMessageSockets(), MakeMessageSockets()};
  int real = 0;
  int spurious = 0;
  const auto replace_all = [&] {
    ++real;
    watches.clear();
    for (const int quiet : {2, 3}) {
      watches.emplace_back(loop, std::move(sockets.at(quiet).ours)).WhenReadable([&] {
        ++spurious;
      });
    }
  };
  for (const int busy : {0, 1}) {
    ASSERT_TRUE(SendMessage(sockets.at(busy).theirs.get(), 'x'));
    watches.emplace_back(loop, std::move(sockets.at(busy).ours)).WhenReadable(replace_all);
  }
  RunBriefly(loop);
  EXPECT_EQ(real, 1);
  EXPECT_EQ(spurious, 0);
}

TEST(Watch, WaitsForBothDirectionsAtOnce) {
  EventLoop loop;
  SocketPair sockets = MakeMessageSockets();
  Watch watch(loop, std::move(sockets.ours));
  std::string events;
  watch.WhenReadable([&] { events += 'r'; });
  watch.WhenWritable([&] { events += 'w'; });
  RunBriefly(loop);
  ASSERT_TRUE(SendMessage(sockets.theirs.get(), 'x'));
  RunBriefly(loop);
  EXPECT_EQ(events, "wr");
}

TEST(Admission, AdmitsInOrderAndBoundsTheQueuesBytes) {
  EventLoop loop;
  Admission admission(loop, {.concurrency = 1, .queue = 10, .queue_size = MiB{2}});
  std::string order;
  const auto enter = [&](char name) {
    return admission.Enter({}, MiB{1}.bytes(), [&order, name] { order += name; });
  };
  auto running = enter('a');
  auto second = enter('b');
  auto third = enter('c');
  EXPECT_EQ(enter('d').error().kind, ErrorKind::kBusy);

  running.value().reset();
  RunBriefly(loop);
  EXPECT_EQ(order, "b");
  EXPECT_FALSE(enter('e').value()->admitted());
  second.value().reset();
  RunBriefly(loop);
  EXPECT_EQ(order, "bc");
}

TEST(Admission, APlaceThatIsJustFreedMakesRoomInTheQueue) {
  EventLoop loop;
  Admission admission(loop, {.concurrency = 1, .queue = 1});
  const auto enter = [&] { return admission.Enter({}, 0, [] {}); };
  auto running = enter();
  const auto second = enter();
  EXPECT_FALSE(enter());
  running.value().reset();
  const auto third = enter();
  EXPECT_TRUE(third);
  EXPECT_FALSE(enter());
}

TEST(Admission, ProjectsTakeTurnsHoweverLongTheirQueues) {
  EventLoop loop;
  Admission admission(loop, {.concurrency = 1, .queue = 4});
  std::string order;
  std::array<std::unique_ptr<Admission::Ticket>, 8> tickets;
  std::size_t running = 0;
  for (std::size_t i = 0; const char project : std::string("aaaaabbc")) {
    const auto on_turn = [&, i, project] {
      order += project;
      running = i;
    };
    tickets.at(i++) = admission.Enter({.name = {project}}, 0, on_turn).value();
  }
  EXPECT_EQ(admission.Enter({.name = "a"}, 0, [] {}).error().kind, ErrorKind::kBusy);
  while (admission.queued() > 0) {
    tickets.at(running).reset();
    RunBriefly(loop);
  }
  EXPECT_EQ(order, "bcabaaa");
}

}  // namespace
}  // namespace sandlot
