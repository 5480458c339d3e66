SELECT *, row_number() OVER (ORDER BY code_key)::INTEGER AS charge_number FROM coded_charge
