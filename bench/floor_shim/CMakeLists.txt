# The runners' two modules, with a fork server that makes no sandbox.
sandlot_guest_options()
add_library(floor_server OBJECT bare_fork_server.cc)
target_link_libraries(floor_server PUBLIC shim)
foreach(language python node)
  add_library(${language}_floor MODULE)
  target_link_libraries(${language}_floor PRIVATE floor_server ${language}_binding)
endforeach()
