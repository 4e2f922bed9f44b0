#include "backend/run_backend.h"

namespace sandlot {

RunBackend::~RunBackend() = default;

}  // namespace sandlot
