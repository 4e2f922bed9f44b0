// sandlot_runner.shim: the fork server, for Python.

#define Py_LIMITED_API 0x030B0000
#include <Python.h>

#include <array>

#include "shim/fork_server.h"

namespace sandlot::shim {
namespace {

PyObject* PythonForkSandboxes(PyObject* /*module*/, PyObject* /*unused*/) {
  // Once is enough: the server never runs Python again.
  PyOS_BeforeFork();
  const bool rehearse = ForkSandboxes();
  PyOS_AfterFork_Child();
  return PyBool_FromLong(rehearse ? 1 : 0);
}

PyObject* PythonAnnounceReady(PyObject* /*module*/, PyObject* /*unused*/) {
  AnnounceReady();
  return Py_BuildValue("");
}

std::array<PyMethodDef, 3> methods{{
    {"fork_sandboxes", PythonForkSandboxes, METH_NOARGS, nullptr},
    {"announce_ready", PythonAnnounceReady, METH_NOARGS, nullptr},
    {},
}};

PyModuleDef definition{PyModuleDef_HEAD_INIT, "shim", nullptr, -1, methods.data()};

}  // namespace
}  // namespace sandlot::shim

// NOLINTNEXTLINE(readability-identifier-naming): Python chooses this name.
PyMODINIT_FUNC PyInit_shim() { return PyModule_Create(&sandlot::shim::definition); }
