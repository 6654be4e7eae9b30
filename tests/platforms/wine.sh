#!/bin/sh
# Runs a Windows program with the Wine folder $1, and leaves no process behind.
export WINEPREFIX="$1" WINEDEBUG=-all WINEDLLOVERRIDES='mscoree,mshtml,winemenubuilder.exe,winedbg.exe=' LC_ALL=C.UTF-8
unset DISPLAY
shift
wine "$@"
status=$?
wineserver --wait
exit $status
