// The methods of the socket /fs; see docs/fastgpt-editor.md.
#pragma once

#include "api/ide/rpc.h"

namespace sandlot::ide {

// In listing_methods.cc.
RpcStarted ReadDirectory(RpcCall& call);
RpcStarted ReadTree(RpcCall& call);

// In content_methods.cc.
RpcStarted ReadContent(RpcCall& call);
RpcStarted SaveContent(RpcCall& call);

// In plain_methods.cc.
RpcStarted MakeDirectory(RpcCall& call);
RpcStarted DeleteEntry(RpcCall& call);
RpcStarted MoveEntry(RpcCall& call);
RpcStarted RunCommand(RpcCall& call);

}  // namespace sandlot::ide
