"""What touches what: contacts, their detection, the support and the force distribution."""
