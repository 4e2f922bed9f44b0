# The Debian package, which scripts/package makes.
set(CPACK_GENERATOR DEB)
set(CPACK_INSTALL_CMAKE_PROJECTS
  "${PROJECT_BINARY_DIR};sandlot;Unspecified;/" "${PROJECT_BINARY_DIR};sandlot;debian;/")
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
  OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
# So that the unit is written with the prefix that it will have.
set(CPACK_SET_DESTDIR ON)
set(CPACK_INSTALL_PREFIX /usr)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "runs untrusted code for AI workflows and agents")
set(CPACK_PACKAGE_DESCRIPTION "\
Sandlot is one daemon that runs Python and JavaScript in single-use kernel
sandboxes, and gives agents lasting Linux workspaces. It also stands in for
the sandboxes of FastGPT, Dify, AWS Lambda and OpenSandbox.")

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_COMPRESSION_TYPE gzip)
set(CPACK_DEBIAN_PACKAGE_MAINTAINER "The Sandlot project")
set(CPACK_DEBIAN_PACKAGE_SECTION admin)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# The first makes workspaces' disks, and the rest build the guest image.
set(CPACK_DEBIAN_PACKAGE_DEPENDS
  "e2fsprogs, ca-certificates, debian-archive-keyring, mmdebstrap, mount")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "curl, uidmap")
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA conffiles postinst prerm postrm)
list(TRANSFORM CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA PREPEND "${PROJECT_SOURCE_DIR}/deploy/debian/")
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
include(CPack)
