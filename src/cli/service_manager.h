// systemd's protocol for a unit of Type=notify.
#pragma once

namespace sandlot {

// Lets `systemctl start` return. Does nothing unless NOTIFY_SOCKET is set.
void AnnounceReadiness();

}  // namespace sandlot
