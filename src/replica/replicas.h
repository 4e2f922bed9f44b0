// This daemon among those that share its database. Each has a lease, which it renews; what it
// holds, such as a workspace, names its id. One whose lease runs out is expelled by the others, and
// from then on every write under that id is refused. It comes back with a new one.
//
// With a database that is not shared, the id is empty and there are no others.
#pragma once

#include "base/workers.h"
#include "replica/peers.h"
#include "store/database.h"

namespace sandlot {

struct ReplicaOptions {
  std::string listen;  // By default any port of the API's host.
  Seconds lease{15};
};

class Replicas {
 public:
  explicit Replicas(EventLoop& loop) : loop_(loop), next_beat_(loop), worker_(loop, 1) {}
  ~Replicas();  // Hands over at once.

  struct Terms {
    ReplicaOptions options;
    std::string home;  // A predecessor with the same one is dead.
    std::string key;   // These two must be the same for all.
    std::string blobs;
  };

  // `database` is for the lease alone, and `reader` for the event loop. It starts no thread.
  Result<> Join(std::unique_ptr<Database> database, Database& reader, Terms terms);

  const std::string& id() const { return id_; }
  std::uint16_t port() const { return port_; }
  bool has_others() const { return has_others_; }
  bool idle() const { return !peers_ || peers_->idle(); }

  // Whether that is another replica's id, which has not been expelled.
  Result<bool> IsOther(const std::string& id);

  std::vector<std::string> Others() const;

  void Serve(const std::string& name, Peers::Handler handler);
  Result<std::unique_ptr<Stream>> Call(const std::string& id, std::string_view name,
                                       const Json& arguments);

  struct Listener {
    std::function<void()> on_expelled;
    std::function<void()> on_departure;  // Of any replica. Also at first, and now and then.
  };
  void Listen(Listener listener) { listeners_.push_back(std::move(listener)); }

 private:
  struct Roll {
    std::string own_id;
    std::map<std::string, std::string> others;  // Addresses by id.
    bool has_others = false;                    // Whose leases are running.
  };

  // These block.
  Result<Roll> Enrol() const;
  Result<Roll> Renew(const std::string& id, bool may_expel) const;
  Result<Roll> ReadRoll(const std::string& own_id) const;

  void Beat();
  void OnRenewed(Result<Roll> roll);

  EventLoop& loop_;
  std::unique_ptr<Database> database_;
  Database* reader_ = nullptr;
  Terms terms_;
  std::string address_;
  std::uint16_t port_ = 0;
  std::string id_;
  std::map<std::string, std::string> others_;
  bool has_others_ = false;
  bool is_failing_ = false;
  Clock::time_point last_renewal_ = Clock::now();
  Clock::time_point steady_since_ = Clock::now();
  std::uint64_t beats_ = 0;
  std::vector<Listener> listeners_;
  std::unique_ptr<Peers> peers_;
  Timer next_beat_;
  Workers worker_;
  std::unique_ptr<Operation> renewing_;
};

}  // namespace sandlot
