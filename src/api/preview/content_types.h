// By a file's extension, so that every host answers alike.
#pragma once

#include <string_view>

namespace sandlot {

std::string_view ContentTypeOf(std::string_view path);

}  // namespace sandlot
