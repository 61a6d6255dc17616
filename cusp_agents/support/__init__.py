"""What every package needs: safe text, stable hashes, sync wrappers, settings and plug-ins."""
