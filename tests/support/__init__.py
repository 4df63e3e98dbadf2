"""What the command tests and the VM tests share."""
