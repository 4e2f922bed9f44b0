# The builds of scripts/sanitize. They are for tests only: they loosen the daemon's filter.
set(SANDLOT_SANITIZER "" CACHE STRING "address (with undefined and leak), thread, or nothing")
if(NOT SANDLOT_SANITIZER MATCHES "^(address|thread|)$")
  message(FATAL_ERROR "SANDLOT_SANITIZER must be address, thread or empty")
endif()

if(SANDLOT_SANITIZER)
  set(CMAKE_CXX_FLAGS_RELEASE "-O1 -g1 -fno-omit-frame-pointer")
endif()
set(undefined -fsanitize=undefined,float-cast-overflow)
set(sanitize_address "-fsanitize=address ${undefined}")
set(sanitize_thread "-fsanitize=thread -Wno-tsan")
# Neither of those two can be linked statically, or loaded into an interpreter that is running.
set(sanitize_agent "${undefined} -fno-sanitize-recover=all")
set(sanitize_shim "${undefined} -fsanitize-undefined-trap-on-error")

# sandlot_add_sanitized(FLAGS FOLDER [EXCLUDE_FROM_ALL]): add_subdirectory, where such a build
# adds FLAGS.
function(sandlot_add_sanitized flags)
  if(SANDLOT_SANITIZER)
    string(APPEND CMAKE_CXX_FLAGS " ${flags}")
  endif()
  add_subdirectory(${ARGN})
endfunction()
