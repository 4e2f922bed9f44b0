#include "api/preview/content_types.h"

#include <array>
#include <string>

#include "base/text.h"

namespace sandlot {
namespace {

struct Type {
  std::string_view extensions;
  std::string_view name;
};

constexpr std::array kTypes = std::to_array<Type>({
    {" html htm ", "text/html; charset=utf-8"},
    {" css ", "text/css; charset=utf-8"},
    {" js mjs cjs ", "text/javascript; charset=utf-8"},
    {" csv ", "text/csv; charset=utf-8"},
    {" md markdown ", "text/markdown; charset=utf-8"},
    {" vtt ", "text/vtt; charset=utf-8"},
    {" txt log tsv py sh ts tsx jsx c cc cpp h go rs java sql toml yaml yml ini jsonl diff ",
     "text/plain; charset=utf-8"},
    {" json map ipynb geojson ", "application/json"},
    {" webmanifest ", "application/manifest+json"},
    {" xml ", "application/xml"},
    {" xhtml ", "application/xhtml+xml"},
    {" wasm ", "application/wasm"},
    {" pdf ", "application/pdf"},
    {" zip ", "application/zip"},
    {" gz tgz ", "application/gzip"},
    {" docx ", "application/vnd.openxmlformats-officedocument.wordprocessingml.document"},
    {" xlsx ", "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"},
    {" pptx ", "application/vnd.openxmlformats-officedocument.presentationml.presentation"},
    {" png ", "image/png"},
    {" jpg jpeg ", "image/jpeg"},
    {" gif ", "image/gif"},
    {" webp ", "image/webp"},
    {" avif ", "image/avif"},
    {" bmp ", "image/bmp"},
    {" svg ", "image/svg+xml"},
    {" ico ", "image/vnd.microsoft.icon"},
    {" mp3 ", "audio/mpeg"},
    {" m4a ", "audio/mp4"},
    {" wav ", "audio/wav"},
    {" ogg opus ", "audio/ogg"},
    {" flac ", "audio/flac"},
    {" mp4 ", "video/mp4"},
    {" webm ", "video/webm"},
    {" mov ", "video/quicktime"},
    {" woff ", "font/woff"},
    {" woff2 ", "font/woff2"},
    {" ttf ", "font/ttf"},
    {" otf ", "font/otf"},
});

}  // namespace

std::string_view ContentTypeOf(std::string_view path) {
  const std::size_t dot = path.rfind('.');
  const std::string extension = dot == path.npos ? "" : AsciiLower(path.substr(dot + 1));
  for (const Type& type : kTypes) {
    if (!extension.contains(' ') && type.extensions.contains(" " + extension + " "))
      return type.name;
  }
  return "application/octet-stream";
}

}  // namespace sandlot
