// The doors for other products, wired together, and /health in the form of the one that `--as`
// names.
#pragma once

#include "cli/engine.h"
#include "cli/served_image.h"
#include "http/listener.h"

namespace sandlot {

// Refuses a door without a key on any address but loopback, and logs what `--as` has come to.
Result<> CheckPlatform(const Settings& settings, const Listener& listener);

class PlatformDoors {
 public:
  PlatformDoors(Router& router, RunService& runs, const Engine& engine, const Settings& settings,
                const ServedImage& image, const std::string& api_key);

 private:
  FastGptApi fastgpt_;
  DifyApi dify_;
  Functions functions_;
  SignedDoor lambda_;
};

}  // namespace sandlot
