# Static, so that it runs on any image. It takes only what it uses from our libraries, which
# leaves out all that they need shared libraries for.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_executable(agent ${sources} ../../src/jail/cgroup_meter.cc)
sandlot_unify(agent ${sources})
target_include_directories(agent PRIVATE .. ../../src)
target_compile_definitions(agent PRIVATE _GLIBCXX_ASSERTIONS)
foreach(folder archive channel base)
  set(library sandlot_${folder})
  if(SANDLOT_SANITIZER) # The daemon's have a sanitizer that cannot be linked statically.
    set(library agent_${folder})
    add_library(${library} STATIC $<TARGET_PROPERTY:sandlot_${folder},SOURCES>)
    target_include_directories(${library} PRIVATE ../../src)
    target_compile_options(${library} PRIVATE -ffunction-sections)
    target_compile_definitions(${library} PRIVATE
      $<TARGET_PROPERTY:sandlot_${folder},COMPILE_DEFINITIONS>)
  endif()
  target_link_libraries(agent PRIVATE $<TARGET_FILE:${library}>)
  add_dependencies(agent ${library})
endforeach()
target_link_libraries(agent PRIVATE Boost::headers archive zstd pcre2-8)
target_link_options(agent PRIVATE -static $<$<NOT:$<BOOL:${SANDLOT_SANITIZER}>>:-s>
  LINKER:--gc-sections)
sandlot_embed(agent ShellScript shell.sh "${CMAKE_CURRENT_SOURCE_DIR}/shell.sh")
