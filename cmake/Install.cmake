# `cmake --install` gives the program with all that goes with it, and no settings. The components
# `debian` and `container` add what only those two need.
include(GNUInstallDirs)

install(TARGETS sandlot)
install(FILES README.md CONTRIBUTING.md SECURITY.md LICENSE TYPE DOC)
install(DIRECTORY docs examples TYPE DOC PATTERN __pycache__ EXCLUDE)

# These are made while installing, when the program exists and the prefix is known.
set(made "${PROJECT_BINARY_DIR}/to-install")
string(CONFIGURE [[
  file(MAKE_DIRECTORY "@made@")
  execute_process(COMMAND "$<TARGET_FILE:sandlot>" manual COMMAND gzip -9n
    OUTPUT_FILE "@made@/sandlot.1.gz" COMMAND_ERROR_IS_FATAL ANY)
  foreach(shell bash zsh)
    execute_process(COMMAND "$<TARGET_FILE:sandlot>" completion ${shell}
      OUTPUT_FILE "@made@/${shell}" COMMAND_ERROR_IS_FATAL ANY)
  endforeach()
  cmake_path(APPEND CMAKE_INSTALL_PREFIX "@CMAKE_INSTALL_BINDIR@" OUTPUT_VARIABLE BINDIR)
  cmake_path(APPEND CMAKE_INSTALL_PREFIX "@CMAKE_INSTALL_DOCDIR@" OUTPUT_VARIABLE DOCDIR)
  configure_file("@PROJECT_SOURCE_DIR@/deploy/sandlot.service.in" "@made@/sandlot.service" @ONLY)
]] make_files @ONLY)
install(CODE "${make_files}")
install(FILES "${made}/sandlot.1.gz" DESTINATION "${CMAKE_INSTALL_MANDIR}/man1")
install(FILES "${made}/bash" RENAME sandlot
  DESTINATION "${CMAKE_INSTALL_DATADIR}/bash-completion/completions")
install(FILES "${made}/sandlot.service" DESTINATION lib/systemd/system)
# Debian's zsh looks in another folder under /usr than under /usr/local.
install(CODE [[
  set(folder site-functions)
  if(CMAKE_INSTALL_PREFIX STREQUAL "/usr")
    set(folder vendor-completions)
  endif()
]])
install(FILES "${made}/zsh" RENAME _sandlot DESTINATION "${CMAKE_INSTALL_DATADIR}/zsh/\${folder}")

# It may come to hold passwords.
install(FILES deploy/debian/sandlot.toml DESTINATION /etc/sandlot
  PERMISSIONS OWNER_READ OWNER_WRITE COMPONENT debian EXCLUDE_FROM_ALL)
install(FILES deploy/debian/copyright TYPE DOC COMPONENT debian EXCLUDE_FROM_ALL)

install(PROGRAMS deploy/entrypoint RENAME sandlot-entrypoint TYPE BIN
  COMPONENT container EXCLUDE_FROM_ALL)
foreach(name curl node)
  install(PROGRAMS deploy/from-guest-image RENAME ${name} TYPE BIN
    COMPONENT container EXCLUDE_FROM_ALL)
endforeach()
