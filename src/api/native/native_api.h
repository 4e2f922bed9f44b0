// Sandlot's own API.
#pragma once

#include <optional>
#include <string>

#include "api/native/idempotency.h"

namespace sandlot {

class NativeApi {
 public:
  // Adds its routes. `image`, an object, and `entry` describe the image being served.
  NativeApi(Router& router, RunService& runs, WorkspaceService& workspaces,
            const Previews& previews, LambdaBackend& lambda, OperatorKeys keys, Json image,
            const ImageEntry& entry);

  // Whether all the work is done that goes on without a connection.
  bool idle() const {
    return idempotency_.idle() && door_.runs().idle() && door_.storage().replicas().idle();
  }

 private:
  Handled GetRuntimes(Respond respond);

  Door door_;
  Idempotency idempotency_;
  Json image_;
  std::string runtimes_;  // Empty until it is first asked for.
  std::vector<std::weak_ptr<Respond>> asking_for_runtimes_;
  std::unique_ptr<Operation> listing_runtimes_;
};

}  // namespace sandlot
