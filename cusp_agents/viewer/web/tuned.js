export const tunedCard = () => null;
