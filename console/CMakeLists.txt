# Bundles the web console, and sets console_files to the NAME PATH pairs for sandlot_embed.
find_program(NODE node REQUIRED)
find_program(NPM npm REQUIRED)

set(packages "${CMAKE_CURRENT_SOURCE_DIR}/node_modules/.package-lock.json")
add_custom_command(OUTPUT "${packages}"
  COMMAND "${NPM}" ci --include=dev --ignore-scripts --no-audit --no-fund --loglevel=error
  DEPENDS package-lock.json
  WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}"
  COMMENT "Installing the console's libraries")

set(files index.html "${CMAKE_CURRENT_SOURCE_DIR}/index.html")
set(outputs "")
foreach(name main.js main.css emulator.js icon.svg notices.txt)
  foreach(variant ${name} ${name}.gz)
    list(APPEND outputs "${CMAKE_CURRENT_BINARY_DIR}/${variant}")
    list(APPEND files ${variant} "${CMAKE_CURRENT_BINARY_DIR}/${variant}")
  endforeach()
endforeach()
set(console_files "${files}" PARENT_SCOPE)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*)
add_custom_command(OUTPUT ${outputs}
  COMMAND "${NODE}" bundle.js "${CMAKE_CURRENT_BINARY_DIR}"
  DEPENDS "${packages}" bundle.js icon.svg tsconfig.json ${sources}
  WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}"
  COMMENT "Bundling the console")
add_custom_target(console_bundle DEPENDS ${outputs})
