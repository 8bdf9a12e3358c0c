"""Asks models through their servers, and keeps each answer so that it is paid for once."""
