sandlot_library(context sandlot_workspace)

# Not in guest/, all of whose scripts go into the sandboxes of runs.
sandlot_list_files(context_files "${CMAKE_CURRENT_LIST_DIR}/guest" *.js *.py *.sh)
sandlot_embed(sandlot_context ContextFiles ${context_files}
  failures.js "${PROJECT_SOURCE_DIR}/guest/node/failures.js"
  places.js "${PROJECT_SOURCE_DIR}/guest/node/places.js"
  syntax.js "${PROJECT_SOURCE_DIR}/guest/node/syntax.js")

# MCP, which is built on this, tells its clients the version.
target_compile_definitions(sandlot_context INTERFACE SANDLOT_VERSION="${PROJECT_VERSION}")
