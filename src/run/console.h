// What a run prints, as it prints it: masked, then made valid text, then cut. In that order, so
// that no cut leaves half a secret showing.
#pragma once

#include <array>
#include <functional>
#include <string>

#include "backend/run_backend.h"
#include "project/masker.h"

namespace sandlot {

class Console {
 public:
  using OnText = std::function<void(ConsoleStream, std::string_view)>;

  // `masker` must outlive this. `on_text` may be null.
  Console(const Masker& masker, std::uint64_t max_characters, OnText on_text)
      : masker_(masker), max_characters_(max_characters), on_text_(std::move(on_text)) {}

  void Write(ConsoleStream stream, std::string_view bytes);

  // Lets out what was held back in case it was the start of a secret or of a character.
  void Close();

  const std::string& text(ConsoleStream stream) const {
    return streams_.at(std::to_underlying(stream)).text;
  }
  bool truncated() const { return streams_[0].is_cut || streams_[1].is_cut; }

 private:
  struct Stream {
    std::string unmasked;
    std::string undecoded;
    std::string text;
    std::uint64_t characters = 0;
    bool is_cut = false;
  };

  void Decode(ConsoleStream stream, std::size_t size);

  const Masker& masker_;
  std::uint64_t max_characters_;
  OnText on_text_;
  std::array<Stream, 2> streams_;
};

}  // namespace sandlot
