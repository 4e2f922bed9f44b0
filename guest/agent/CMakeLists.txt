# Static, so that it runs on any image. It takes only what it uses from our two libraries, which
# leaves out all that they need shared libraries for.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_executable(agent ${sources})
target_include_directories(agent PRIVATE .. ../../src)
target_compile_definitions(agent PRIVATE _GLIBCXX_ASSERTIONS)
find_library(PCRE2_ARCHIVE libpcre2-8.a REQUIRED)
target_link_libraries(agent PRIVATE
  $<TARGET_FILE:sandlot_channel> $<TARGET_FILE:sandlot_base> "${PCRE2_ARCHIVE}")
target_link_options(agent PRIVATE -static -s LINKER:--gc-sections)
add_dependencies(agent sandlot_channel)
sandlot_embed(agent ShellScript shell.sh "${CMAKE_CURRENT_SOURCE_DIR}/shell.sh")
