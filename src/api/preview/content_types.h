// By a file's extension, so that every host answers alike.
#pragma once

#include <string_view>

namespace sandlot {

std::string_view ContentTypeOf(std::string_view path);

// The Content-Security-Policy of a guest's page that is served from the API's origin.
inline constexpr const char* kGuestPagePolicy =
    "sandbox allow-scripts allow-forms allow-modals allow-popups allow-downloads";

}  // namespace sandlot
