@rem The package's command. For a script with a #! line, npm would write a shim that Wine's cmd.exe can't run.
@node "%~dp0server.mjs" %*
