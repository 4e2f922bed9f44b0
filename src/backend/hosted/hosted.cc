#include "backend/hosted/options.h"
