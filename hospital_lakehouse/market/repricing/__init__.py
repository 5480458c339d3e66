"""What a plan's claims would have cost at other hospitals. Claims stay in memory."""
