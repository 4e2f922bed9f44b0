// The schema, as the steps that lead to it. A database's version is the number of steps that it has
// taken. Users' databases have taken these, so add new ones and never change an old one.
#pragma once

#include <span>

namespace sandlot {

std::span<const char* const> Migrations();

}  // namespace sandlot
