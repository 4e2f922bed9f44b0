#include "run/console.h"

#include <fmt/core.h>

#include "base/text.h"

namespace sandlot {
namespace {

// Held back this long, it is one secret overlapping the next without end.
constexpr std::size_t kMostHeldBack = 1 << 20;

}  // namespace

void Console::Write(ConsoleStream stream, std::string_view bytes) {
  Stream& state = streams_.at(std::to_underlying(stream));
  if (state.is_cut) return;
  state.unmasked += bytes;
  state.undecoded += state.unmasked.size() > kMostHeldBack
                         ? masker_.Mask(std::exchange(state.unmasked, {}))
                         : masker_.MaskFront(state.unmasked);
  Decode(stream, SizeOfWholeCharacters(state.undecoded));
}

void Console::Close() {
  for (const ConsoleStream stream : {ConsoleStream::kStdout, ConsoleStream::kStderr}) {
    Stream& state = streams_.at(std::to_underlying(stream));
    state.undecoded += masker_.Mask(std::exchange(state.unmasked, {}));
    Decode(stream, state.undecoded.size());
  }
}

void Console::Decode(ConsoleStream stream, std::size_t size) {
  Stream& state = streams_.at(std::to_underlying(stream));
  if (state.is_cut || size == 0) return;
  std::string text = ToUtf8(std::string_view(state.undecoded).substr(0, size));
  state.undecoded.erase(0, size);
  const std::size_t kept = FirstCharacters(text, max_characters_ - state.characters).size();
  state.is_cut = kept < text.size();
  state.characters += CountCharacters(text);
  if (state.is_cut) {
    text.replace(kept, text.npos, fmt::format("\n[truncated at {} characters]", max_characters_));
  }
  state.text += text;
  if (on_text_) on_text_(stream, text);
}

}  // namespace sandlot
