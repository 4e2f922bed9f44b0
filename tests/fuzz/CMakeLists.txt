# The targets are always part of the unit tests. This is their build for libFuzzer, which
# scripts/fuzz asks for by its flags.
if(NOT CMAKE_CXX_FLAGS MATCHES "fuzzer-no-link")
  return()
endif()

# The libraries of these need the guest's programs, which cannot be built with such flags. So they
# are taken singly, and the link drops what no target calls.
set(parsers api/fastgpt/request_target
  api/ide/app_client api/ide/rpc api/ide/ticket api/mcp/excerpt api/native/run_json
  api/opensandbox/command_events api/preview/link api/preview/port_relay api/provider/requests
  backend/result_reader image/layer jail/workspace_mounts project/cloud project/masker
  project/signature project/variables run/console run/contract run/field_type run/run run/scalars
  run/source skill/front_matter skill/package workspace/calls workspace/settings
  ../guest/agent/pattern ../guest/agent/wide_path)
list(TRANSFORM parsers REPLACE "(.+)" "${PROJECT_SOURCE_DIR}/src/\\1.cc")

file(GLOB targets CONFIGURE_DEPENDS *.cc)
add_executable(fuzzer ${targets} ${parsers})
sandlot_unify(fuzzer ${targets})
target_include_directories(fuzzer PRIVATE .. ../../guest)
target_compile_options(fuzzer PRIVATE -ffunction-sections -fdata-sections)
target_link_libraries(fuzzer PRIVATE sandlot_archive sandlot_egress PkgConfig::Yaml pcre2-8)
target_link_options(fuzzer PRIVATE -fsanitize=fuzzer LINKER:--gc-sections LINKER:-z,start-stop-gc)
