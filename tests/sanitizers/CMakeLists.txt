# In every build, so that the linter sees it.
add_library(sanitizer_hooks OBJECT EXCLUDE_FROM_ALL hooks.cc)
target_compile_definitions(sanitizer_hooks PRIVATE
  SANDLOT_REPORTS="${PROJECT_BINARY_DIR}/reports")
if(NOT SANDLOT_SANITIZER)
  return()
endif()

foreach(program sandlot unit-tests)
  target_link_libraries(${program} PRIVATE sanitizer_hooks)
  # For addr2line, should a stack be printed without names.
  target_link_options(${program} PRIVATE -no-pie)
  if(SANDLOT_SANITIZER STREQUAL "thread")
    # TSan's own `fork` starts a thread in the child, which may then enter no user namespace.
    target_link_options(${program} PRIVATE LINKER:--wrap=fork)
    # g++ 12's TSan does not see this call, by which a std::timed_mutex is locked.
    target_link_options(${program} PRIVATE LINKER:--wrap=pthread_mutex_clocklock)
  endif()
endforeach()
target_compile_definitions(sandlot_jail PRIVATE
  SANDLOT_AGENT_REPORTS="${PROJECT_BINARY_DIR}/agent-reports")
