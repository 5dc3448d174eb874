"""Serial sections: laid on each other, and joined as neighbours."""
