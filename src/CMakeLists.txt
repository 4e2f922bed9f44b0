# sandlot_library(FOLDER DEPENDENCY...): every source in FOLDER. A folder may depend only on
# those listed before it.
function(sandlot_library folder)
  string(REPLACE "/" "_" name "sandlot_${folder}")
  file(GLOB sources CONFIGURE_DEPENDS "${folder}/*.cc")
  list(FILTER sources EXCLUDE REGEX "/main\\.cc$")
  add_library(${name} STATIC ${sources})
  # The agent links single files out of these two.
  if(NOT folder MATCHES "^(base|archive)$")
    sandlot_unify(${name} ${sources})
  endif()
  target_include_directories(${name} PUBLIC .)
  target_link_libraries(${name} PUBLIC ${ARGN})
endfunction()

sandlot_library(base fmt::fmt)
target_link_libraries(sandlot_base PRIVATE Boost::headers PkgConfig::Crypto spdlog::spdlog)
target_compile_definitions(sandlot_base PUBLIC _GLIBCXX_ASSERTIONS)
# So that the agent's link can drop what it does not call.
target_compile_options(sandlot_base PRIVATE -ffunction-sections)
sandlot_library(http sandlot_base PkgConfig::Curl "${WSLAY}")
sandlot_library(channel sandlot_base)
sandlot_library(archive sandlot_base PkgConfig::Archive PkgConfig::Zstd)
sandlot_library(jail sandlot_base PkgConfig::Seccomp)
sandlot_library(image sandlot_base PkgConfig::Archive)
sandlot_library(egress sandlot_channel sandlot_http)
sandlot_library(store sandlot_http PkgConfig::Postgres PkgConfig::Sqlite PkgConfig::Xml)
sandlot_library(replica sandlot_channel sandlot_store)
sandlot_library(project sandlot_replica)
sandlot_library(backend sandlot_image sandlot_jail)
sandlot_library(backend/native sandlot_backend)
sandlot_library(backend/container sandlot_backend sandlot_egress)
sandlot_library(backend/docker sandlot_backend_container)
sandlot_library(backend/kubernetes sandlot_backend_container PkgConfig::Yaml)
sandlot_library(backend/hosted sandlot_backend_container)
sandlot_library(backend/lambda sandlot_backend sandlot_project PkgConfig::Archive PkgConfig::Xml)
sandlot_library(packages sandlot_egress sandlot_image sandlot_jail)
sandlot_library(run sandlot_backend sandlot_egress sandlot_project)
sandlot_library(function sandlot_archive sandlot_backend sandlot_project)
sandlot_library(flow sandlot_run)
sandlot_library(skill sandlot_archive sandlot_project PkgConfig::Yaml)
sandlot_library(workspace sandlot_backend sandlot_channel sandlot_egress sandlot_skill)
sandlot_library(backup sandlot_workspace)
sandlot_library(context sandlot_workspace)
sandlot_library(api/preview sandlot_workspace)
sandlot_library(api/native sandlot_api_preview sandlot_backend_lambda sandlot_context sandlot_flow)
sandlot_library(api/console sandlot_api_preview)
sandlot_library(api/mcp sandlot_api_preview sandlot_context)
sandlot_library(api/ide sandlot_api_preview)
sandlot_library(api/provider sandlot_api_preview)
sandlot_library(api/opensandbox sandlot_api_provider)
sandlot_library(api/devbox sandlot_api_provider)
sandlot_library(api/platform sandlot_run)
sandlot_library(api/fastgpt sandlot_api_platform)
sandlot_library(api/dify sandlot_api_platform)
sandlot_library(api/lambda sandlot_api_platform sandlot_function)
sandlot_library(cli sandlot_api_dify sandlot_api_fastgpt sandlot_api_ide sandlot_api_lambda
  sandlot_api_console sandlot_api_devbox sandlot_api_mcp sandlot_api_native sandlot_api_opensandbox
  sandlot_backend_docker sandlot_backend_hosted sandlot_backend_kubernetes sandlot_backend_native sandlot_packages
  sandlot_backup PkgConfig::Toml PkgConfig::Yaml)

sandlot_embed(sandlot_packages InstallScript install "${PROJECT_SOURCE_DIR}/guest/packages/install")

sandlot_list_files(recipe "${PROJECT_SOURCE_DIR}/image" *)
sandlot_embed(sandlot_image RecipeFiles ${recipe})

sandlot_list_files(lambda "${PROJECT_SOURCE_DIR}/guest/lambda" *.py *.js)
sandlot_embed(sandlot_backend_lambda LambdaFiles ${lambda})

sandlot_list_files(guest "${PROJECT_SOURCE_DIR}/guest" node/*.js python/*.py)
sandlot_embed(sandlot_backend GuestFiles ${guest}
  close-packing.so "${PROJECT_BINARY_DIR}/guest/close-packing.so"
  cold-server "${PROJECT_BINARY_DIR}/guest/cold-server"
  python/sandlot_runner/shim.abi3.so "${PROJECT_BINARY_DIR}/guest/shim.abi3.so"
  node/shim.node "${PROJECT_BINARY_DIR}/guest/shim.node")
sandlot_embed(sandlot_backend AgentProgram agent "${PROJECT_BINARY_DIR}/guest/agent/agent")
add_dependencies(sandlot_backend agent close-packing cold-server python_shim node_shim)

sandlot_embed(sandlot_workspace NodeProxyScript
  network.js "${PROJECT_SOURCE_DIR}/guest/node/network.js")

# Not in the top-level guest/, all of whose scripts go into the sandboxes of runs.
sandlot_list_files(context_files "${CMAKE_CURRENT_SOURCE_DIR}/context/guest" *.js *.py *.sh)
sandlot_embed(sandlot_context ContextFiles ${context_files}
  failures.js "${PROJECT_SOURCE_DIR}/guest/node/failures.js"
  places.js "${PROJECT_SOURCE_DIR}/guest/node/places.js"
  syntax.js "${PROJECT_SOURCE_DIR}/guest/node/syntax.js")

sandlot_embed(sandlot_api_console ConsoleFiles ${console_files})
add_dependencies(sandlot_api_console console_bundle)

sandlot_list_files(openapi "${CMAKE_CURRENT_SOURCE_DIR}/api/native/openapi" *.yaml)
sandlot_embed(sandlot_api_native OpenApiFiles ${openapi})
target_link_libraries(sandlot_api_native PRIVATE PkgConfig::Yaml)

add_executable(sandlot cli/main.cc)
target_link_libraries(sandlot PRIVATE sandlot_cli CLI11::CLI11)
foreach(target sandlot sandlot_api_mcp sandlot_api_native sandlot_cli)
  target_compile_definitions(${target} PRIVATE SANDLOT_VERSION="${PROJECT_VERSION}")
endforeach()

# These mostly wait for a disk, an engine or an agent, and so compile a third faster for nothing.
foreach(folder api_devbox api_ide api_mcp api_opensandbox api_preview api_provider backend_container
    backend_docker backend_hosted backend_kubernetes backend_lambda backup cli context flow function image
    packages replica skill workspace)
  target_compile_options(sandlot_${folder} PRIVATE $<$<CONFIG:Release>:-O1>)
endforeach()
target_compile_options(sandlot PRIVATE $<$<CONFIG:Release>:-O1>)
