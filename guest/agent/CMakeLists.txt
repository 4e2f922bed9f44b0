# Static, so that it runs on any image. It takes only what it uses from our libraries, which
# leaves out all that they need shared libraries for.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_executable(agent ${sources} ../../src/jail/cgroup_meter.cc)
sandlot_unify(agent ${sources})
target_include_directories(agent PRIVATE .. ../../src)
target_compile_definitions(agent PRIVATE _GLIBCXX_ASSERTIONS)
target_link_libraries(agent PRIVATE
  $<TARGET_FILE:sandlot_archive> $<TARGET_FILE:sandlot_channel> $<TARGET_FILE:sandlot_base>
  Boost::headers archive zstd pcre2-8)
target_link_options(agent PRIVATE -static -s LINKER:--gc-sections)
add_dependencies(agent sandlot_archive sandlot_channel)
sandlot_embed(agent ShellScript shell.sh "${CMAKE_CURRENT_SOURCE_DIR}/shell.sh")
