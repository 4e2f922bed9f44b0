// Reads multipart/form-data as it arrives, and holds no more of it than it was last given.
#pragma once

#include <string>

#include "base/result.h"

namespace sandlot {

class MultipartReader {
 public:
  struct Piece {
    enum class Kind : std::uint8_t {
      kNeedsMore,
      kPartBegins,  // `text` is the part's name.
      kContent,
      kPartEnds,  // Only once a whole boundary has followed.
      kEnd,
    };
    Kind kind = Kind::kNeedsMore;
    std::string text;
  };

  static Result<MultipartReader> For(std::string_view content_type);

  void Add(std::string_view bytes);
  Result<Piece> Next();

 private:
  enum class Place : std::uint8_t { kPreamble, kHead, kContent, kEpilogue };

  std::string_view unread() const { return std::string_view(input_).substr(read_); }
  Result<Piece> ReadHead();
  Piece ReadContent();

  std::string delimiter_;
  std::string input_ = "\r\n";  // The first boundary needs no line before it.
  std::size_t read_ = 0;
  Place place_ = Place::kPreamble;
};

}  // namespace sandlot
