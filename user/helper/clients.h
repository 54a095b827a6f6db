/* The daemon's helper: it forks for each client, within that user's quota. */
#pragma once

/* Takes connections from the daemon until that closes `daemon`. The children outlive both. */
void clients_serve(int daemon);
